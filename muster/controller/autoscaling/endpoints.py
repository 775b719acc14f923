"""HTTP calls to the addresses that an autoscaler names. Nothing of a reply's body gets into an error."""

import asyncio
import base64
import ssl
from functools import lru_cache
from urllib.parse import urlsplit

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._connection.tls import trusting
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.webhook_format import url_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Endpoint
from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION

TIMEOUT_SECONDS = 15


class CallError(Exception):
    """A webhook or Wasm module gave no reply."""


async def fetch(endpoint: Endpoint, limit: int, body: bytes | None = None, seconds: float = TIMEOUT_SECONDS) -> bytes:
    """POST `body`, or GET without one. The reply must be a 200 of at most `limit` bytes."""
    url, place = url_of(endpoint), "its address"
    headers = {"User-Agent": f"muster-controller/{VERSION}"} | ({"Content-Type": "application/json"} if body else {})
    try:
        # The rest of a URL may hold a secret.
        place = urlsplit(url).netloc.rpartition("@")[2]
        tls = _trusting(endpoint["caBundle"]) if endpoint.get("caBundle") else True
        async with (
            asyncio.timeout(seconds),
            aiohttp.ClientSession(headers=headers) as http,
            http.request("POST" if body else "GET", url, data=body, ssl=tls, allow_redirects=False) as reply,
        ):
            if reply.status != 200:
                raise CallError(f"{place} answered with status {reply.status}, not 200")
            content = bytearray()
            async for chunk in reply.content.iter_chunked(2**16):
                content += chunk
                if len(content) > limit:
                    raise CallError(f"{place} answered with more than {limit} bytes")
            return bytes(content)
    except TimeoutError:
        raise CallError(f"{place} did not answer within {seconds:g} s") from None
    except aiohttp.ClientConnectorCertificateError as error:
        cause = getattr(error.certificate_error, "verify_message", "")
        raise CallError(f"the certificate of {place} is not trusted ({cause}); check caBundle") from None
    except aiohttp.ClientConnectorError as error:
        raise CallError(f"cannot connect to {place}: {error.os_error}") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise CallError(f"the call to {place} failed: {type(error).__name__}") from None


@lru_cache(maxsize=64)
def _trusting(bundle: str) -> ssl.SSLContext:
    try:
        # An empty bundle must not come to mean the system's authorities.
        return trusting(base64.b64decode(bundle) or b" ")
    except (ssl.SSLError, ValueError):
        raise CallError("caBundle holds no certificate; give PEM in base64") from None
