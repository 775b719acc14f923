"""Private. What the control plane's certificate Secrets should hold, given what they hold now."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ..._connection import chains
from ..._rules.install.objects import (
    API_TLS_SECRET,
    AUTHORITY_SECRET,
    CLIENT_CA_SECRET,
    CLIENT_PAIR_SECRET,
    OWN_ISSUER,
    SERVER_CA_SECRET,
    SERVER_TLS_SECRET,
    SUPPLIED_ISSUERS,
)
from ..._rules.kube.objects import Key
from .. import x509
from . import trust
from .authority import FORMAT, next_authority, still_valid
from .wishes import ENDORSEMENTS_SECRET, Data, Wishes


@dataclass(frozen=True)
class Stored:
    data: Data
    ours: bool


@dataclass(frozen=True)
class Plan:
    secrets: dict[Key, Data]
    """The entries to store, in an order that is safe to interrupt. An empty entry is to be removed."""
    ca_bundle: bytes
    """What the APIService must have before the services change. Empty if what it has will do until after that."""
    warnings: list[str]


def plan(stored: Mapping[Key, Stored], wishes: Wishes, now: datetime, ca_bundle: bytes = b"") -> Plan:
    """`ca_bundle` is what the APIService has now."""
    planner = _Planner(stored, wishes, now)
    if wishes.authenticates_clients and CLIENT_CA_SECRET not in wishes.sources:
        planner.trust_clients()
    first_bundle = planner.serve_api(ca_bundle) if wishes.api_names else b""
    if wishes.server_names:
        planner.serve_clients()
    return Plan(planner.wanted, first_bundle, planner.warnings + planner.endings())


class _Planner:
    def __init__(self, stored: Mapping[Key, Stored], wishes: Wishes, now: datetime) -> None:
        self._stored, self._wishes, self._now = stored, wishes, now
        self._authority = next_authority(self._held(self._key(AUTHORITY_SECRET)), wishes, now)
        self.wanted = {self._key(AUTHORITY_SECRET): self._authority.data}
        self.warnings: list[str] = []

    def trust_clients(self) -> None:
        self.wanted[self._key(CLIENT_CA_SECRET)] = {
            OWN_ISSUER: chains.as_pem(self._authority.trusted if self._wishes.client_namespaces else ()),
            SUPPLIED_ISSUERS: chains.as_pem(each for pem in self._wishes.client_cas for each in chains.read(pem)),
        }

    def serve_api(self, ca_bundle: bytes) -> bytes:
        key = self._key(API_TLS_SECRET)
        own, theirs = self._pair(key, "muster-allocation-api", self._wishes.api_names), self._source(API_TLS_SECRET)
        # Until an injector supplies the issuer, the API server can trust the end of the chain itself.
        issuers = theirs.get("ca.crt") or chains.as_pem(chains.read(theirs.get("tls.crt", b""))[-1:])
        published = [self._held(key).get("ca.crt", b""), ca_bundle]
        trusted = self._bundle(issuers, published, "former-api-issuers.json")
        self.wanted[key] = own | {"ca.crt": trusted}
        # An injector that only adds to the bundle would keep a replaced authority of ours for years.
        replaced = set(filter(chains.is_from_muster, chains.read(ca_bundle))) - set(chains.read(trusted))
        will_do = trust.accepts(ca_bundle, theirs.get("tls.crt", own["tls.crt"])) and not (theirs and replaced)
        return b"" if will_do else trusted

    def serve_clients(self) -> None:
        wishes, server_ca = self._wishes, self._key(SERVER_CA_SECRET)
        namespaces = wishes.client_namespaces if wishes.authenticates_clients else ()
        clients = [key for each in namespaces if not self._is_foreign(key := (each, CLIENT_PAIR_SECRET))]
        published = {server_ca: self._held(server_ca).get("tls-ca.crt", b"")}
        published |= {key: self._held(key).get("ca.crt", b"") for key in clients}
        chain, issuers = self._serve(published)
        for key in clients:
            self.wanted[key] = self._pair(key, key[0]) | {"ca.crt": issuers}
        if late := ["/".join(key) for key, pem in published.items() if chain and pem and not trust.accepts(pem, chain)]:
            self.warnings.append(
                f"Clients that got their issuers from Secret {', '.join(late)} before this run cannot verify the "
                "allocator's certificate. Give them its issuer."
            )

    def endings(self) -> list[str]:
        """Warns of the certificates in use that end soon, except those that their issuer renews."""
        unused = {self._key(name) for pair in self._wishes.sources.items() for name in pair}
        after = {key: each.data for key, each in self._stored.items() if key not in unused} | self.wanted
        return [
            f"The certificate in Secret {'/'.join(key)} ends on {leaf.not_valid_after_utc:%F}, and is yours to renew."
            for key, data in after.items()
            for leaf in chains.read(data.get("tls.crt", b""))[:1]
            if leaf.not_valid_after_utc < self._now + self._wishes.renew_before
        ]

    def _serve(self, published: Mapping[Key, bytes]) -> tuple[bytes, bytes]:
        """Returns the chain that clients will be shown, and the issuers that they are to trust."""
        wishes, server, server_ca = self._wishes, self._key(SERVER_TLS_SECRET), self._key(SERVER_CA_SECRET)
        is_kept = SERVER_TLS_SECRET in wishes.sources
        if is_kept:
            theirs = self._source(SERVER_TLS_SECRET)
            chain = theirs.get("tls.crt", b"")
            issuers = theirs.get("ca.crt") or (published[server_ca] if self._is_foreign(server_ca) else b"")
        else:
            chain, issuers = wishes.supplied_cert, wishes.supplied_ca
        endorsed = self._endorse(chain, issuers, list(published.values()))
        if not (is_kept or chain) and self._is_foreign(server):
            return b"", published[server_ca]
        # Without the issuer, clients must go by their system's list, so they get none from us.
        is_known = issuers or not (is_kept or chain)
        trusted = self._bundle(issuers, list(published.values()), "former-issuers.json") if is_known else b""
        if not (is_kept and self._is_foreign(server_ca)):
            self.wanted[server_ca] = {"tls-ca.crt": trusted}
        if is_kept:
            return endorsed, trusted
        # A kubelet swaps each Secret at a time of its own, so a chain that we store carries its endorsements itself.
        supplied = {"tls.crt": endorsed, "tls.key": wishes.supplied_key}
        self.wanted[server] = supplied if chain else self._pair(server, "muster-allocator", wishes.server_names)
        return self.wanted[server]["tls.crt"], trusted

    def _endorse(self, chain: bytes, issuers: bytes, published: list[bytes]) -> bytes:
        """Keeps the endorsements of other issuers, and returns the chain with those that continue it."""
        key, until = self._key(ENDORSEMENTS_SECRET), self._now + self._wishes.overlap
        endorsements = []
        if until > self._now:
            endorsements = still_valid(self._held(key).get("endorsements.crt", b""), self._now)
            if new := trust.endorsement_of(chain, issuers, self._authority, published, until):
                endorsements = list(dict.fromkeys([new, *endorsements, *self._authority.endorsements]))
        self.wanted[key] = {"version": FORMAT, "endorsements.crt": chains.as_pem(endorsements)}
        return chains.endorsed(chain, endorsements, self._now)

    def _bundle(self, issuers: bytes, published: list[bytes], entry: str) -> bytes:
        """Our authority is always among them, so that clients are ready for a change back to it."""
        key = self._key(AUTHORITY_SECRET)
        current, record = [*chains.read(issuers), *self._authority.trusted], self._held(key).get(entry, b"")
        pem, self.wanted[key][entry] = trust.bundle(current, published, record, self._now, self._wishes.overlap)
        return pem

    def _pair(self, key: Key, name: str, hosts: Sequence[str] = ()) -> Data:
        chain, private = (self._held(key).get(entry, b"") for entry in ("tls.crt", "tls.key"))
        leaf = chains.read(chain)[0] if x509.is_pair(chain, private) else None
        if not (
            leaf
            and chains.is_issued_by(leaf, self._authority.identity.certificate)
            and x509.is_for(leaf, hosts)
            and x509.is_strict(leaf)
            and leaf.not_valid_after_utc > self._now + self._wishes.renew_before
        ):
            issued = x509.issue(self._authority.identity, name, hosts, self._now + x509.LIFETIME)
            leaf, private = issued.certificate, issued.key_pem
        return {"tls.crt": chains.as_pem([leaf, *self._authority.endorsements]), "tls.key": private}

    def _key(self, name: str) -> Key:
        return self._wishes.namespace, name

    def _held(self, key: Key) -> Data:
        return self._stored[key].data if key in self._stored else {}

    def _source(self, own: str) -> Data:
        return self._held(self._key(self._wishes.sources[own])) if own in self._wishes.sources else {}

    def _is_foreign(self, key: Key) -> bool:
        return key in self._stored and not self._stored[key].ours
