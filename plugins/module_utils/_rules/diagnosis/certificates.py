"""When PEM certificates expire. Modules may not need `cryptography`, and `ssl` reads dates only off a connection."""

from __future__ import annotations

import base64
import re
from datetime import UTC, datetime

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")
_EXPLICIT_VERSION = 0xA0
_UTC_TIME = 0x17


def expiries(pem: bytes) -> list[float]:
    """Of each certificate, in order. Raises ValueError for one that is damaged."""
    try:
        return [_not_after(base64.b64decode(body)) for body in _CERTIFICATE.findall(pem)]
    except IndexError:
        raise ValueError("the certificate is cut short") from None


def _not_after(der: bytes) -> float:
    # RFC 5280, 4.1: version (optional), serial number, signature, issuer, validity.
    signed_part = _children(_children(der)[0][1])[0][1]
    validity = [content for tag, content in _children(signed_part) if tag != _EXPLICIT_VERSION][3]
    tag, content = _children(validity)[1]
    text = content.decode()
    if tag == _UTC_TIME:
        text = ("19" if text[:2] >= "50" else "20") + text
    return datetime.strptime(text, "%Y%m%d%H%M%SZ").replace(tzinfo=UTC).timestamp()


def _children(data: bytes) -> list[tuple[int, bytes]]:
    found, at = [], 0
    while at < len(data):
        tag, length, at = data[at], data[at + 1], at + 2
        if length & 0x80:
            length, at = int.from_bytes(data[at : at + (length & 0x7F)]), at + (length & 0x7F)
        found.append((tag, data[at : at + length]))
        at += length
    return found
