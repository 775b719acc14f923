"""Server certificates and trusted clients, read again whenever they change."""

import asyncio
import logging
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._connection import chains
from ansible_collections.muster.agones.plugins.module_utils._connection.tls import load_identity
from muster.service.runtime import StartError

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_FRESH_SECONDS = 0.1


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


def read_chain(path: Path, endorsements: Path | None) -> bytes:
    """With the endorsements, clients that still trust only the former issuer accept a certificate of the new one."""
    offered = chains.read(read_trusted(endorsements)) if endorsements and endorsements.exists() else []
    return chains.endorsed(path.read_bytes(), offered, datetime.now(UTC))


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
    """Files that do not load, such as half-written ones, are ignored."""

    def __init__(self, read: Callable[[], Material]) -> None:
        self._read = read
        self._read_at = time.monotonic()
        try:
            self._loaded = self._read_whole()
            self._context = server_context(self._loaded)
        except (OSError, ValueError) as error:
            raise StartError(f"cannot load the TLS certificate, its key or the trusted issuers: {error}") from error
        self._last_seen: Material | None = self._loaded

    @property
    def context(self) -> ssl.SSLContext:
        """A caller may hear of a new certificate before our next regular look, so a connection brings one forward."""
        if time.monotonic() - self._read_at > _FRESH_SECONDS:
            self._reload()
        return self._context

    def certificates(self) -> list[tuple[bytes, bytes]]:
        return [(self._loaded.certificate, self._loaded.trusted or b"")]

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            self._reload()

    def _reload(self) -> None:
        before, self._last_seen, self._read_at = self._last_seen, None, time.monotonic()
        try:
            self._last_seen = self._read_whole()
            if self._last_seen not in (before, self._loaded):
                self._context, self._loaded = server_context(self._last_seen), self._last_seen
                log.info("loaded new TLS certificates")
        except (OSError, ValueError) as error:
            if self._last_seen != before:
                log.warning("keeping the earlier TLS certificates: %s", error)

    def _read_whole(self) -> Material:
        """A kubelet may swap a Secret's folder between two of its files, so read until two readings agree."""
        earlier = self._read()
        while (latest := self._read()) != earlier:
            earlier = latest
        return latest
