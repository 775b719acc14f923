"""A sandbox's allocator replicas."""

import os

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import LeaseSpec
from ansible_collections.muster.agones.plugins.module_utils._rules.names import ALLOCATOR_LEASE, SYSTEM_NAMESPACE
from benchmarks.harness.model import BenchmarkError
from benchmarks.harness.usage import sandbox
from muster.kube import Client
from muster.sandbox.faults.processes import ProcessFaults
from muster.sandbox.faults.services import Services


class Allocators:
    def __init__(self, client: Client) -> None:
        self._client = client
        urls = os.environ["MUSTER_ALLOCATOR_URL"].split(",")
        self.urls = {f"allocator-{number}": url for number, url in enumerate(urls, start=1)}
        """By the name of their process."""

    async def lease(self) -> LeaseSpec:
        return (await self._client.get(LEASES, SYSTEM_NAMESPACE, ALLOCATOR_LEASE))["spec"]

    async def leader(self) -> str:
        if name := await Services(self._client, ProcessFaults(sandbox())).leader("allocator"):
            return name
        raise BenchmarkError("no running allocator holds the Lease")
