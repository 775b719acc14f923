"""The allocator's metrics. Only the names of existing Fleets become labels, so callers cannot create endless series."""

import time
from collections.abc import Awaitable

from prometheus_client import CollectorRegistry, Histogram

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import (
    CONTENTION,
    UNALLOCATED,
    AllocationResult,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from muster.allocator.calls import Allocate, Mode
from muster.allocator.errors import AllocationError, Code
from muster.kube import Cache, Client
from muster.service.measured_client import Conflicts, conflicts
from muster.service.metrics import LATENCY_BUCKETS, NO_FLEET

_LABELS = ("fleet_name", "cluster_name", "is_multicluster", "status", "scheduling_strategy")
_REFUSALS = {Code.RESOURCE_EXHAUSTED: UNALLOCATED, Code.ABORTED: CONTENTION}


def _identity(fleet: Fleet) -> Fleet:
    held = fleet["metadata"]
    return {
        "metadata": {
            "namespace": held["namespace"],
            "name": held["name"],
            "uid": held["uid"],
            "resourceVersion": held["resourceVersion"],
        }
    }


class AllocationMetrics:
    def __init__(self, client: Client, registry: CollectorRegistry) -> None:
        self.fleets = Cache(client, FLEETS, trim=_identity)
        """Whoever creates these metrics must run this cache."""
        self._durations = Histogram(
            "agones_gameserver_allocations_duration_seconds",
            "The time that an allocation request took.",
            _LABELS,
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        self._retries = Histogram(
            "agones_gameserver_allocations_retry_total",
            "How often a request's write lost to another writer, for requests that met any.",
            _LABELS,
            buckets=(1, 2, 3, 4, 5),
            registry=registry,
        )
        self._named = self.fleets.index(name_of)
        self.fleets.listen(self._on_fleet)

    def _on_fleet(self, old: Fleet | None, new: Fleet | None) -> None:
        # These series have no namespace, so Fleets of one name share them.
        if old and not new and not self._named(name_of(old)):
            for histogram in (self._durations, self._retries):
                histogram.remove_by_labels({"fleet_name": name_of(old)})

    def measuring(self, allocate: Allocate, *, timed: bool = True) -> Allocate:
        """Pass `timed=False` for forwarded requests, which the replica that received them has timed already."""

        def call(request: Request, mode: Mode) -> Awaitable[AllocationResult]:
            allocation = allocate(request, mode)
            return self._measured(request, allocation, timed) if mode is Mode.ALLOCATE else allocation

        return call

    async def _measured(
        self, request: Request, allocation: Awaitable[AllocationResult], timed: bool
    ) -> AllocationResult:
        began, lost, status = time.perf_counter(), Conflicts(), "error"
        result: AllocationResult | None = None
        token = conflicts.set(lost)
        try:
            result = await allocation
            status = "Allocated"
        except AllocationError as error:
            status = _REFUSALS.get(error.code, status)
            raise
        finally:
            conflicts.reset(token)
            labels = self._labels(request, result, status)
            if timed:
                self._durations.labels(*labels).observe(time.perf_counter() - began)
            if lost.count:
                self._retries.labels(*labels).observe(lost.count)
        return result

    def _labels(self, request: Request, result: AllocationResult | None, status: str) -> tuple[str, ...]:
        if result:
            name = dig(result, "metadata", "labels", FLEET_LABEL)
        else:
            name = next((dict(selector.labels.labels).get(FLEET_LABEL) for selector in request.selectors), None)
        fleet = name if name and self.fleets.get((request.namespace, name)) else NO_FLEET
        return fleet, "none", str(request.policy_selector is not None).lower(), status, request.scheduling
