"""Server certificates and trusted clients, read again whenever they change."""

import asyncio
import logging
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._connection.tls import load_identity
from muster.service.runtime import StartError

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1


@dataclass(frozen=True)
class Material:
    certificate: bytes
    key: bytes
    trusted: bytes | None
    """The issuers of client certificates. If it is None, clients need no certificate."""


def read_trusted(path: Path) -> bytes:
    """Read one file, or every *.crt and *.pem in a folder such as a mounted Secret."""
    files = sorted(each for each in path.iterdir() if each.suffix in (".crt", ".pem")) if path.is_dir() else [path]
    return b"\n".join(each.read_bytes() for each in files)


def server_context(material: Material) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_identity(context, material.certificate, material.key)
    # A REST client that offers both gets HTTP/1.1. A gRPC client offers only h2.
    context.set_alpn_protocols(["http/1.1", "h2"])
    if material.trusted is not None:
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=material.trusted.decode())
    return context


class ReloadingTls:
    def __init__(self, read: Callable[[], Material]) -> None:
        self._read = read
        try:
            self._material: Material | None = read()
            self.context = server_context(self._material)
        except (OSError, ValueError) as error:
            raise StartError(f"cannot load the TLS certificate, its key or the trusted issuers: {error}") from error

    async def changed(self) -> None:
        """Wait until `context` has been replaced. Files that do not load, such as half-written ones, are ignored."""
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            before, self._material = self._material, None
            try:
                self._material = self._read()
                if self._material != before:
                    self.context = server_context(self._material)
                    log.info("loaded new TLS certificates")
                    return
            except (OSError, ValueError) as error:
                if self._material != before:
                    log.warning("keeping the earlier TLS certificates: %s", error)
