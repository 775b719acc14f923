"""Which certificates in the control plane's Secrets have expired, or soon will."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator

from ..kube.objects import key_of
from ..kube.shapes import Secret
from ..kube.timestamps import timestamp
from .findings import ERROR, WARNING, Finding

SKIPPED = Finding(
    "certificates",
    WARNING,
    "This host",
    "the certificate check was skipped, because the Python package cryptography is missing or too old",
    "Install cryptography for the Python that runs this task.",
)

_DAY = 86400
_CHAINS = ("tls.crt", "server.crt")
# The role keeps these only for the overlap after a change of issuer, so they are meant to expire.
_PASSING = ("retired.crt", "endorsements.crt")
_ADVICE = "Renew it: run the playbook muster.agones.install, upgrade Agones' chart, or ask its issuer for a new one."


def diagnose_secret(
    secret: Secret, now: float, warn_days: int, expiries: Callable[[bytes], list[float]]
) -> Iterator[Finding]:
    """`expiries` returns when each certificate in a PEM file expires, and raises ValueError for a damaged one."""
    for name, content in sorted((secret.get("data") or {}).items()):
        subject = f"Secret {'/'.join(key_of(secret))}, {name}"
        try:
            dates = expiries(base64.b64decode(content)) if name.endswith((".crt", ".pem")) else []
        except ValueError as error:
            yield Finding("certificates", ERROR, subject, f"it cannot be read: {error}", _ADVICE)
            continue
        if not dates or name in _PASSING:
            continue
        # A chain ends with its first certificate. A bundle of issuers works for as long as its newest one does.
        ends = dates[0] if name in _CHAINS else max(dates)
        if ends < now + warn_days * _DAY:
            severity, verb = (ERROR, "expired") if ends < now else (WARNING, "expires")
            yield Finding("certificates", severity, subject, f"it {verb} at {timestamp(ends)}", _ADVICE)
