"""Private. Keeps clients connected while a server changes from one issuer to another.

A client that reads its issuers again keeps the former ones for the overlap, so it accepts a server that is late. A
client that is late itself has our authority, which endorses the new issuer for the overlap.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from ..._connection import chains
from ..._connection.chains import Certificate
from .. import x509
from .authority import Authority


def bundle(
    issuers: Sequence[Certificate], published: Iterable[bytes], record: bytes, now: datetime, overlap: timedelta
) -> tuple[bytes, bytes]:
    """Returns the issuers with those that `published` had besides, and a new `record` of when each of those goes.

    Our own authorities need no record, because a retired one expires by itself.
    """
    former = {
        x509.fingerprint(each): each
        for pem in published
        for each in chains.read(pem)
        if each not in issuers and not chains.is_from_muster(each)
    }
    latest, current = int((now + overlap).timestamp()), set(map(x509.fingerprint, issuers))
    # An entry outlives its overlap, so that a copy which is still published somewhere does not start another.
    recorded: dict[str, int] = dict.fromkeys(former, latest) | _read_record(record)
    ends = {name: min(end, latest) for name, end in sorted(recorded.items()) if name not in current}
    lingering = [former[name] for name, end in ends.items() if name in former and end > now.timestamp()]
    return chains.as_pem(dict.fromkeys([*issuers, *lingering])), json.dumps(ends).encode() if ends else b""


def _read_record(record: bytes) -> dict[str, int]:
    """If it is damaged, the overlaps start again, which cuts nobody off."""
    try:
        return {name: int(end) for name, end in json.loads(record).items()}
    except (ValueError, TypeError, AttributeError):
        return {}


def accepts(issuers: bytes, chain: bytes) -> bool:
    """Whether the chain leads to one of the issuers. Names and dates are not judged."""
    trusted = chains.read(issuers)
    return any(link == each or chains.is_issued_by(link, each) for link in chains.read(chain) for each in trusted)


def endorsement_of(
    chain: bytes, issuers: bytes, authority: Authority, published: Iterable[bytes], until: datetime
) -> Certificate | None:
    """An endorsement of the chain's root, if some client needs one and the root is known."""
    links = chains.without_root(chains.read(chain))
    if not any(any(map(chains.is_from_muster, chains.read(pem))) and not accepts(pem, chain) for pem in published):
        return None
    for root in chains.read(issuers) if links else ():
        if root not in links and chains.is_authority(root) and chains.is_issued_by(links[-1], root):
            # The allocator trusts our authority for clients too, and must not come to trust that issuer's.
            return x509.endorse(authority.identity, root, until, servers_only=True)
    return None
