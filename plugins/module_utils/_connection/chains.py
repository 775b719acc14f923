"""Private. Reading certificates, and following one to its issuer. It needs `cryptography`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

Certificate = x509.Certificate

AUTHORITY_PREFIX = "muster-authority-"
# An overlap lasts a year at most, and an authority ten.
_LONGER_THAN_AN_OVERLAP = timedelta(days=2 * 365)


def read(pem: bytes) -> list[Certificate]:
    """Empty unless it holds well-formed certificates."""
    try:
        return x509.load_pem_x509_certificates(pem)
    except (ValueError, x509.InvalidVersion):
        return []


def as_pem(certificates: Iterable[Certificate]) -> bytes:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)


def is_issued_by(certificate: Certificate, issuer: Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def is_authority(certificate: Certificate) -> bool:
    return any(isinstance(each.value, x509.BasicConstraints) and each.value.ca for each in certificate.extensions)


def is_from_muster(certificate: Certificate) -> bool:
    return certificate.issuer.rfc4514_string().startswith(f"CN={AUTHORITY_PREFIX}")


def is_for_an_overlap(certificate: Certificate) -> bool:
    """Whether it is a retired authority or an endorsement. Both are meant to expire."""
    lifetime = certificate.not_valid_after_utc - certificate.not_valid_before_utc
    return is_from_muster(certificate) and is_authority(certificate) and lifetime < _LONGER_THAN_AN_OVERLAP


def without_root(chain: Sequence[Certificate]) -> list[Certificate]:
    """A client stops at a root that it is sent, and would not go on to an endorsement of that root."""
    return [*chain[:1], *(each for each in chain[1:] if each.subject != each.issuer)]


def endorsed(pem: bytes, endorsements: Sequence[Certificate], now: datetime) -> bytes:
    """Extends a server's chain with the endorsements that continue it, and that are still valid."""
    if not (endorsements and (chain := without_root(read(pem)))):
        return pem
    given, valid = len(chain), [each for each in endorsements if each.not_valid_after_utc > now]
    while link := next((each for each in valid if each not in chain and is_issued_by(chain[-1], each)), None):
        chain.append(link)
    return as_pem(chain) if len(chain) > given else pem
