"""Private. Reads when certificates expire. The host that runs a module does not have to have `cryptography`."""

from __future__ import annotations

import warnings
from datetime import UTC


def expiries(pem: bytes) -> list[float]:
    """When each certificate in a PEM file expires, in the file's order.

    Raises ValueError if a certificate is damaged, and ImportError if `cryptography` is missing or older than 39.
    """
    if b"-----BEGIN CERTIFICATE-----" not in pem:
        return []
    # Ansible would show the library's deprecation warnings, such as one about a serial number, as the task's own.
    with warnings.catch_warnings(action="ignore"):
        from cryptography.x509 import InvalidVersion, load_pem_x509_certificates

        try:
            certificates = load_pem_x509_certificates(pem)
        except InvalidVersion as error:
            raise ValueError(str(error)) from None
        # Releases before 42, which some distributions still ship, have only the date without a time zone.
        dates = [getattr(each, "not_valid_after_utc", None) or each.not_valid_after for each in certificates]
    return [date.replace(tzinfo=UTC).timestamp() for date in dates]
