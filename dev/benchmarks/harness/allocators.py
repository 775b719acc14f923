"""A sandbox's allocator replicas."""

import os

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import LeaseSpec
from ansible_collections.muster.agones.plugins.module_utils._rules.names import ALLOCATOR_LEASE, SYSTEM_NAMESPACE
from benchmarks.harness.usage import sandbox
from muster.kube import Client


class Allocators:
    def __init__(self, client: Client) -> None:
        self._client = client
        urls = os.environ["MUSTER_ALLOCATOR_URL"].split(",")
        self.urls = {f"allocator-{number}": url for number, url in enumerate(urls, start=1)}
        """By the name of their process."""

    async def lease(self) -> LeaseSpec:
        return (await self._client.get(LEASES, SYSTEM_NAMESPACE, ALLOCATOR_LEASE))["spec"]

    async def leader(self) -> str:
        pid = int((await self.lease())["holderIdentity"].split("_")[-2])
        return next(name for name in self.urls if sandbox().services.pid(name) == pid)
