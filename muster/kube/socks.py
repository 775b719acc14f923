"""Reaching the API server through a SOCKS proxy, which aiohttp alone cannot."""

import asyncio
import ssl
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy
from yarl import URL

_DEFAULT_PORT = 1080


class SocksConnector(aiohttp.BaseConnector):
    """The package aiohttp-socks would not do, because it ignores a request's TLS server name."""

    def __init__(self, proxy: str, **pooling: Any) -> None:
        super().__init__(**pooling)
        url = URL(proxy)
        # As with kubectl, the proxy looks the server's name up. A private cluster's name may be known only there.
        self._proxy = Proxy(
            ProxyType.SOCKS5, url.raw_host or "", url.port or _DEFAULT_PORT, url.user, url.password, rdns=True
        )

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: object, timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        host = req.url.raw_host or ""
        try:
            async with asyncio.timeout(timeout.sock_connect):
                tunnel = await self._proxy.connect(host, req.url.port or 0)
                _, handler = await self._loop.create_connection(
                    self._factory,
                    sock=tunnel,
                    ssl=req.ssl if req.is_ssl() and isinstance(req.ssl, ssl.SSLContext) else req.is_ssl(),
                    server_hostname=req.server_hostname or host if req.is_ssl() else None,
                )
        except ssl.SSLCertVerificationError as error:
            raise aiohttp.ClientConnectorCertificateError(req.connection_key, error) from error
        except ProxyError as error:
            raise aiohttp.ClientConnectionError(f"the proxy refused: {error}") from error
        return handler
