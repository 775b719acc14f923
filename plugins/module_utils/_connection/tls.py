"""Private. TLS settings, from certificates and keys in PEM."""

from __future__ import annotations

import ssl
import tempfile

from .._rules.errors import InvalidError
from .settings import Connection


def trusting(authorities: bytes | None) -> ssl.SSLContext:
    """A client's settings that trust `authorities`, or else the system's. Raises SSLError or ValueError.

    `ssl.create_default_context` would not do: from Python 3.13 it demands extensions that many clusters' certificates
    lack.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in Go, an intermediate authority may be trusted without its root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if authorities:
        context.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    return context


def load_identity(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # The ssl module reads keys only from files. The empty password keeps it from prompting for an encrypted key.
    with tempfile.NamedTemporaryFile() as chain:
        chain.write(certificate + b"\n" + key)
        chain.flush()
        context.load_cert_chain(chain.name, password="")


def api_server_tls(connection: Connection) -> ssl.SSLContext:
    try:
        context = trusting(connection.ca_cert) if connection.verify else _unverified()
    except (ssl.SSLError, ValueError):
        raise InvalidError("ca_cert", "the certificate authority is not a PEM certificate") from None
    if connection.client_cert:
        try:
            load_identity(context, connection.client_cert, connection.client_key or b"")
        except ssl.SSLError:
            raise InvalidError("client_cert", "needs a PEM certificate and its unencrypted client_key") from None
    return context


def _unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
