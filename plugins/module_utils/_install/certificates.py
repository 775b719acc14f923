"""Private. What the control plane's certificate Secrets should hold, given what they hold now.

A new authority is endorsed by the old one, and the old one stays trusted, both until the overlap ends. So either side
of a connection may learn of the change first.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from .._rules.errors import InvalidError
from .._rules.install.objects import (
    API_TLS_SECRET,
    AUTHORITY_SECRET,
    CLIENT_CA_SECRET,
    CLIENT_PAIR_SECRET,
    OWN_ISSUER,
    SERVER_CA_SECRET,
    SERVER_TLS_SECRET,
    SUPPLIED_ISSUERS,
)
from .._rules.kube.objects import Key
from . import x509

Data = dict[str, bytes]

_FORMAT = b"1"
_AUTHORITY_LIFETIME = 10 * x509.LIFETIME


@dataclass(frozen=True)
class Stored:
    data: Data
    ours: bool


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

    @property
    def keys(self) -> list[Key]:
        shared = (AUTHORITY_SECRET, API_TLS_SECRET, SERVER_TLS_SECRET, SERVER_CA_SECRET, CLIENT_CA_SECRET)
        pairs = [(namespace, CLIENT_PAIR_SECRET) for namespace in self.client_namespaces]
        return [(self.namespace, name) for name in shared] + pairs


@dataclass(frozen=True)
class _Authority:
    identity: x509.Identity
    generation: int
    retired: list[x509.Certificate]
    endorsements: list[x509.Certificate]

    @property
    def trusted(self) -> bytes:
        return x509.as_pem([self.identity.certificate, *self.retired])

    @property
    def data(self) -> Data:
        return {
            "version": _FORMAT,
            "generation": str(self.generation).encode(),
            "tls.crt": self.identity.pem,
            "tls.key": self.identity.key_pem,
            "retired.crt": x509.as_pem(self.retired),
            "endorsements.crt": x509.as_pem(self.endorsements),
        }


def check(wishes: Wishes, now: datetime) -> None:
    if wishes.supplied_cert or wishes.supplied_key:
        if not (chain := x509.read(wishes.supplied_cert)):
            raise InvalidError("control_plane_tls_cert", "must be the text of a PEM certificate chain, not its path")
        if not x509.is_pair(wishes.supplied_cert, wishes.supplied_key):
            raise InvalidError("control_plane_tls_key", "must be the certificate's key, as PEM text with no password")
        if chain[0].not_valid_after_utc <= now:
            raise InvalidError("control_plane_tls_cert", f"expired on {chain[0].not_valid_after_utc:%F}; renew it")
    if wishes.supplied_ca and not (wishes.supplied_cert and x509.read(wishes.supplied_ca)):
        raise InvalidError("control_plane_tls_ca", "must be PEM text, and is only used with control_plane_tls_cert")
    for position, issuer in enumerate(wishes.client_cas):
        if not x509.read(issuer):
            raise InvalidError(f"control_plane_client_cas[{position}]", "must be the text of a PEM certificate")


def plan(stored: Mapping[Key, Stored], wishes: Wishes, now: datetime) -> dict[Key, Data]:
    """Returns the entries to store, in an order that is safe to interrupt. An empty entry is to be removed."""

    def system(name: str) -> Key:
        return wishes.namespace, name

    def held(key: Key) -> Data:
        return stored[key].data if key in stored else {}

    def is_foreign(key: Key) -> bool:
        return key in stored and not stored[key].ours

    def pair(key: Key, name: str, hosts: Sequence[str] = ()) -> Data:
        return _pair(held(key), authority, name, hosts, now, wishes.renew_before)

    authority = _authority(held(system(AUTHORITY_SECRET)), wishes, now)
    wanted = {system(AUTHORITY_SECRET): authority.data}
    if wishes.authenticates_clients:
        wanted[system(CLIENT_CA_SECRET)] = {
            OWN_ISSUER: authority.trusted if wishes.client_namespaces else b"",
            SUPPLIED_ISSUERS: x509.as_pem(each for pem in wishes.client_cas for each in x509.read(pem)),
        }
    if wishes.api_names:
        api = pair(system(API_TLS_SECRET), "muster-allocation-api", wishes.api_names)
        wanted[system(API_TLS_SECRET)] = api | {"ca.crt": authority.trusted}
    server, server_ca = system(SERVER_TLS_SECRET), system(SERVER_CA_SECRET)
    if wishes.server_names and wishes.supplied_cert:
        wanted[server_ca] = {"tls-ca.crt": wishes.supplied_ca}
        wanted[server] = {"tls.crt": wishes.supplied_cert, "tls.key": wishes.supplied_key}
    elif wishes.server_names and not is_foreign(server):
        wanted[server_ca] = {"tls-ca.crt": authority.trusted}
        wanted[server] = pair(server, "muster-allocator", wishes.server_names)
    issuer = wanted.get(server_ca, held(server_ca)).get("tls-ca.crt", b"")
    for namespace in wishes.client_namespaces if wishes.authenticates_clients else ():
        if not is_foreign(client := (namespace, CLIENT_PAIR_SECRET)):
            wanted[client] = pair(client, namespace) | {"ca.crt": issuer}
    return wanted


def expiry(data: Data) -> datetime | None:
    chain = x509.read(data.get("tls.crt", b""))
    return chain[0].not_valid_after_utc if chain else None


def _pair(
    held: Data, authority: _Authority, name: str, hosts: Sequence[str], now: datetime, renew_before: timedelta
) -> Data:
    chain, key = held.get("tls.crt", b""), held.get("tls.key", b"")
    leaf = x509.read(chain)[0] if x509.is_pair(chain, key) else None
    if not (
        leaf
        and x509.is_issued_by(leaf, authority.identity)
        and x509.is_for(leaf, hosts)
        and leaf.not_valid_after_utc > now + renew_before
    ):
        issued = x509.issue(authority.identity, name, hosts, now + x509.LIFETIME)
        leaf, key = issued.certificate, issued.key_pem
    return {"tls.crt": x509.as_pem([leaf, *authority.endorsements]), "tls.key": key}


def _authority(held: Data, wishes: Wishes, now: datetime) -> _Authority:
    def new() -> x509.Identity:
        return x509.authority(f"muster-authority-{secrets.token_hex(4)}", now + _AUTHORITY_LIFETIME)

    if not held:
        return _Authority(new(), wishes.generation, [], [])
    old = _read_authority(held, wishes.namespace, now)
    ends = old.identity.certificate.not_valid_after_utc
    if wishes.generation <= old.generation and ends > now + x509.LIFETIME:
        return old
    successor, generation, until = new(), max(wishes.generation, old.generation), min(ends, now + wishes.overlap)
    if until <= now:
        return _Authority(successor, generation, [], [])
    # The old authority signs itself a certificate that ends with the overlap, so no later run has to remove it.
    retired, endorsement = (x509.endorse(old.identity, each, until) for each in (old.identity, successor))
    return _Authority(successor, generation, [retired, *old.retired], [endorsement, *old.endorsements])


def _read_authority(held: Data, namespace: str, now: datetime) -> _Authority:
    def valid(entry: str) -> list[x509.Certificate]:
        return [each for each in x509.read(held.get(entry, b"")) if each.not_valid_after_utc > now]

    title = f"Secret {namespace}/{AUTHORITY_SECRET}"
    if held.get("version") != _FORMAT:
        raise InvalidError(title, "is not from this release of Muster; use the release that wrote it")
    try:
        identity = x509.Identity.load(held["tls.crt"], held["tls.key"])
        return _Authority(identity, int(held["generation"]), valid("retired.crt"), valid("endorsements.crt"))
    except (KeyError, ValueError, TypeError):
        raise InvalidError(title, "is damaged; restore it, or delete it to replace every certificate at once") from None
