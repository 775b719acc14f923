"""Recognises the Kubernetes API server by its client certificate. A ConfigMap in kube-system says which that is."""

import asyncio
from collections.abc import Mapping
from typing import TypeAlias

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Unstructured
from muster.kube import Cache, Client
from muster.service.runtime import StartError

_CONFIG_MAPS: Resource[Unstructured] = Resource("v1", "ConfigMap", "configmaps")
_KEY = ("kube-system", "extension-apiserver-authentication")
_START_SECONDS = 60

PeerCertificate: TypeAlias = Mapping[str, object]
"""What `SSLSocket.getpeercert` returns."""


class FrontProxy:
    def __init__(self, client: Client) -> None:
        self.cache = Cache(client, _CONFIG_MAPS, _KEY[0], fieldSelector=f"metadata.name={_KEY[1]}")
        self._known = asyncio.Event()
        self.cache.listen(lambda _old, _new: self._known.set() if self.issuers() else None)

    async def wait_until_known(self) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._known.wait()
        except TimeoutError:
            raise StartError(
                f"ConfigMap {'/'.join(_KEY)} is unreadable or has no requestheader-client-ca-file; "
                "enable the API server's aggregation layer, or leave out --api-port"
            ) from None

    def issuers(self) -> bytes:
        return self._setting("requestheader-client-ca-file").encode()

    def accepts(self, certificate: PeerCertificate | None) -> bool:
        """TLS has already checked the issuer, so this checks the name. An empty list of names allows any."""
        allowed = orjson.loads(self._setting("requestheader-allowed-names") or "[]")
        names = [value for part in dig(certificate, "subject") or () for field, value in part if field == "commonName"]
        return bool(certificate) and (not allowed or any(name in allowed for name in names))

    def _setting(self, name: str) -> str:
        return dig(self.cache.get(_KEY), "data", name) or ""
