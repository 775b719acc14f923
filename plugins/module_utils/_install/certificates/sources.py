"""Private. Whether a Secret that another issuer keeps can be used yet."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

from ..._connection import chains
from .. import x509
from . import trust
from .wishes import Data


def issuers_problem(data: Data) -> str:
    entries = {name: pem for name, pem in data.items() if name.endswith((".crt", ".pem")) and pem}
    if damaged := [name for name, pem in entries.items() if not chains.read(pem)]:
        return f"has no PEM certificate in {damaged[0]}"
    return "" if entries else "has no entry named *.crt or *.pem"


def server_problem(data: Data, hosts: Iterable[str], now: datetime, *, needs_issuer: bool) -> str:
    chain = data.get("tls.crt", b"")
    if not x509.is_pair(chain, data.get("tls.key", b"")):
        return "needs a PEM certificate in tls.crt, and its key with no password in tls.key"
    leaf = chains.read(chain)[0]
    if leaf.not_valid_after_utc <= now:
        return f"has a certificate that expired on {leaf.not_valid_after_utc:%F}"
    named = {name.lower() for name in x509.hosts_of(leaf)}
    if missing := [host for host in hosts if not {host.lower(), f"*.{host.lower().partition('.')[2]}"} & named]:
        return f"has a certificate that is not for {', '.join(missing)}"
    if needs_issuer and not trust.accepts(data.get("ca.crt", b""), chain):
        return "needs the certificate's issuer in ca.crt"
    return ""
