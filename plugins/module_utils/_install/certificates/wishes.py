"""Private. What the operator wants of the certificates, and what can be wrong with that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..._connection import chains
from ..._rules.errors import InvalidError
from ..._rules.install.objects import (
    API_TLS_SECRET,
    AUTHORITY_SECRET,
    CLIENT_CA_SECRET,
    CLIENT_PAIR_SECRET,
    SERVER_CA_SECRET,
    SERVER_TLS_SECRET,
)
from ..._rules.kube.objects import Key
from ..._rules.kube.syntax import check_name
from .. import x509

Data = dict[str, bytes]

ENDORSEMENTS_SECRET = "muster-endorsements"

_OWN_SECRETS = (
    AUTHORITY_SECRET,
    API_TLS_SECRET,
    ENDORSEMENTS_SECRET,
    SERVER_TLS_SECRET,
    SERVER_CA_SECRET,
    CLIENT_CA_SECRET,
)
_VARIABLES = {
    SERVER_TLS_SECRET: "control_plane_tls_secret",
    CLIENT_CA_SECRET: "control_plane_client_ca_secret",
    API_TLS_SECRET: "control_plane_api_tls_secret",
}


@dataclass(frozen=True)
class Wishes:
    namespace: str
    renew_before: timedelta
    overlap: timedelta
    generation: int = 1
    api_names: Sequence[str] = ()
    server_names: Sequence[str] = ()
    supplied_cert: bytes = b""
    supplied_key: bytes = b""
    supplied_ca: bytes = b""
    authenticates_clients: bool = False
    client_namespaces: Sequence[str] = ()
    client_cas: Sequence[bytes] = ()
    sources: Mapping[str, str] = field(default_factory=dict)
    """The Secrets that another issuer keeps, by the name of our own Secret that each stands in for."""
    api_ca_injected: bool = False

    @property
    def keys(self) -> list[Key]:
        pairs = [(namespace, CLIENT_PAIR_SECRET) for namespace in self.client_namespaces]
        return [(self.namespace, name) for name in (*_OWN_SECRETS, *self.sources.values())] + pairs


def check(wishes: Wishes, now: datetime) -> None:
    _check_supplied(wishes, now)
    _check_sources(wishes)


def _check_supplied(wishes: Wishes, now: datetime) -> None:
    if wishes.supplied_cert or wishes.supplied_key:
        if not (chain := chains.read(wishes.supplied_cert)):
            raise InvalidError("control_plane_tls_cert", "must be the text of a PEM certificate chain, not its path")
        if not x509.is_pair(wishes.supplied_cert, wishes.supplied_key):
            raise InvalidError("control_plane_tls_key", "must be the certificate's key, as PEM text with no password")
        if chain[0].not_valid_after_utc <= now:
            raise InvalidError("control_plane_tls_cert", f"expired on {chain[0].not_valid_after_utc:%F}; renew it")
    if wishes.supplied_ca and not (wishes.supplied_cert and chains.read(wishes.supplied_ca)):
        raise InvalidError("control_plane_tls_ca", "must be PEM text, and is only used with control_plane_tls_cert")
    for position, issuer in enumerate(wishes.client_cas):
        if not chains.read(issuer):
            raise InvalidError(f"control_plane_client_cas[{position}]", "must be the text of a PEM certificate")


def _check_sources(wishes: Wishes) -> None:
    for own, name in wishes.sources.items():
        check_name(name, _VARIABLES[own])
        # The role always writes its Secret for the API, because that holds the APIService's caBundle.
        if name in _OWN_SECRETS and (name != own or own == API_TLS_SECRET):
            raise InvalidError(_VARIABLES[own], f"the role has its own use for the Secret {name}; choose another name")
    if SERVER_TLS_SECRET in wishes.sources and wishes.supplied_cert:
        raise InvalidError("control_plane_tls_secret", "cannot go with control_plane_tls_cert; give only one")
    if CLIENT_CA_SECRET in wishes.sources and (wishes.client_namespaces or wishes.client_cas):
        raise InvalidError(
            "control_plane_client_ca_secret",
            "holds all trusted issuers, so set control_plane_client_pairs to false, with no control_plane_client_cas",
        )
    if wishes.api_ca_injected and wishes.api_names and API_TLS_SECRET not in wishes.sources:
        raise InvalidError("control_plane_api_ca_injected", "is only used with control_plane_api_tls_secret")
