"""Private. The role's certificate authority, and when it is replaced.

A new authority is endorsed by the old one, and the old one stays trusted, both until the overlap ends. So either side
of a connection may learn of the change first.
"""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from datetime import datetime

from ..._connection import chains
from ..._connection.chains import Certificate
from ..._rules.errors import InvalidError
from ..._rules.install.objects import AUTHORITY_SECRET
from .. import x509
from .wishes import Data, Wishes

FORMAT = b"1"
_LIFETIME = 10 * x509.LIFETIME


@dataclass(frozen=True)
class Authority:
    identity: x509.Identity
    generation: int
    retired: list[Certificate]
    endorsements: list[Certificate]

    @property
    def trusted(self) -> list[Certificate]:
        return [self.identity.certificate, *self.retired]

    @property
    def data(self) -> Data:
        return {
            "version": FORMAT,
            "generation": str(self.generation).encode(),
            "tls.crt": self.identity.pem,
            "tls.key": self.identity.key_pem,
            "retired.crt": chains.as_pem(self.retired),
            "endorsements.crt": chains.as_pem(self.endorsements),
        }


def next_authority(held: Data, wishes: Wishes, now: datetime) -> Authority:
    def new() -> x509.Identity:
        return x509.authority(f"{chains.AUTHORITY_PREFIX}{secrets.token_hex(4)}", now + _LIFETIME)

    if not held:
        return Authority(new(), wishes.generation, [], [])
    old = _read(held, wishes.namespace, now)
    ends = old.identity.certificate.not_valid_after_utc
    if wishes.generation <= old.generation and ends > now + x509.LIFETIME:
        return old
    successor, generation, until = new(), max(wishes.generation, old.generation), min(ends, now + wishes.overlap)
    if until <= now:
        return Authority(successor, generation, [], [])
    # The old authority signs itself a certificate that ends with the overlap, so no later run has to remove it.
    retired, endorsement = (x509.endorse(old.identity, each.certificate, until) for each in (old.identity, successor))
    return Authority(successor, generation, [retired, *old.retired], [endorsement, *old.endorsements])


def still_valid(pem: bytes, now: datetime) -> list[Certificate]:
    return [each for each in chains.read(pem) if each.not_valid_after_utc > now]


def _read(held: Data, namespace: str, now: datetime) -> Authority:
    title = f"Secret {namespace}/{AUTHORITY_SECRET}"
    if held.get("version") != FORMAT:
        raise InvalidError(title, "is not from this release of Muster; use the release that wrote it")
    retired, endorsements = (still_valid(held.get(entry, b""), now) for entry in ("retired.crt", "endorsements.crt"))
    try:
        identity = x509.Identity.load(held["tls.crt"], held["tls.key"])
        return Authority(identity, int(held["generation"]), retired, endorsements)
    except (KeyError, ValueError, TypeError):
        raise InvalidError(title, "is damaged; restore it, or delete it to replace every certificate at once") from None
