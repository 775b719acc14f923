"""The allocator's metrics. Only the names of existing Fleets become labels, so callers cannot create endless series."""

import time
from collections.abc import Awaitable

from prometheus_client import CollectorRegistry, Counter, Histogram

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import (
    CONTENTION,
    UNALLOCATED,
    AllocationResult,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, dig, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL, PACKED
from muster.allocator.calls import Allocate, Mode
from muster.allocator.errors import AllocationError, Code
from muster.kube import Cache
from muster.service.measured_client import Conflicts, conflicts
from muster.service.metrics import LATENCY_BUCKETS, NO_FLEET, AtScrapeTime, from_zero

_LABELS = ("fleet_name", "cluster_name", "is_multicluster", "status", "scheduling_strategy")
_REFUSALS = {Code.RESOURCE_EXHAUSTED: UNALLOCATED, Code.ABORTED: CONTENTION}
_GRANTED, _FAILED = "Allocated", "error"
_STATUSES = (_GRANTED, UNALLOCATED, CONTENTION, _FAILED)
_GROUP = ("namespace", "fleet_name")
_NOWHERE = (NO_FLEET, NO_FLEET)


class AllocationMetrics:
    def __init__(self, fleets: Cache[Fleet], registry: CollectorRegistry) -> None:
        self.fleets = fleets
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
        # With this series, a sum over the requests that failed is 0 before the first one fails, and not absent.
        self._durations.labels(NO_FLEET, "none", "false", _FAILED, PACKED)
        # Agones' series have no namespace, and each appears only with its first request. These two make up for that.
        self._requests = Counter(
            "muster_allocation_requests_total", "Valid allocation requests.", [*_GROUP, "status"], registry=None
        )
        self._waits = Histogram(
            "muster_allocation_wait_seconds",
            "The time that a request took, if it got a server.",
            _GROUP,
            buckets=(*LATENCY_BUCKETS, 30, 60),
            registry=None,
        )
        registry.register(AtScrapeTime(from_zero(lambda: (*self._requests.collect(), *self._waits.collect()))))
        self._begin(_NOWHERE)
        self._named = self.fleets.index(name_of)
        self._in_namespace = self.fleets.index(lambda fleet: key_of(fleet)[0])
        self.fleets.listen(self._on_fleet)

    def _on_fleet(self, old: Fleet | None, new: Fleet | None) -> None:
        if new and not old:
            self._begin(key_of(new))
            self._begin((key_of(new)[0], NO_FLEET))
        elif old and not new:
            namespace, name = key_of(old)
            self._end((namespace, name))
            if not self._in_namespace(namespace):
                self._end((namespace, NO_FLEET))
            # These series have no namespace, so Fleets of one name share them.
            if not self._named(name):
                for histogram in (self._durations, self._retries):
                    histogram.remove_by_labels({"fleet_name": name})

    def _begin(self, group: Key) -> None:
        self._waits.labels(*group)
        for status in _STATUSES:
            self._requests.labels(*group, status)

    def _end(self, group: Key) -> None:
        self._waits.remove(*group)
        for status in _STATUSES:
            self._requests.remove(*group, status)

    def measuring(self, allocate: Allocate, *, timed: bool = True) -> Allocate:
        """Pass `timed=False` for forwarded requests, which the replica that received them has timed already."""

        def call(request: Request, mode: Mode) -> Awaitable[AllocationResult]:
            allocation = allocate(request, mode)
            return self._measured(request, allocation, timed) if mode is Mode.ALLOCATE else allocation

        return call

    async def _measured(
        self, request: Request, allocation: Awaitable[AllocationResult], timed: bool
    ) -> AllocationResult:
        began, lost, status = time.perf_counter(), Conflicts(), _FAILED
        result: AllocationResult | None = None
        token = conflicts.set(lost)
        try:
            result = await allocation
            status = _GRANTED
        except AllocationError as error:
            status = _REFUSALS.get(error.code, status)
            raise
        finally:
            conflicts.reset(token)
            seconds, group = time.perf_counter() - began, self._group_of(request, result)
            labels = group[1], "none", str(request.policy_selector is not None).lower(), status, request.scheduling
            # Alerts on this series take a long time for a slow allocator.
            if timed and not request.wait_seconds:
                self._durations.labels(*labels).observe(seconds)
            if timed:
                self._requests.labels(*group, status).inc()
                if status == _GRANTED:
                    self._waits.labels(*group).observe(seconds)
            if lost.count:
                self._retries.labels(*labels).observe(lost.count)
        return result

    def _group_of(self, request: Request, result: AllocationResult | None) -> Key:
        name = dig(result, "metadata", "labels", FLEET_LABEL) if result else request.fleet_name
        if name and self.fleets.get((request.namespace, name)):
            return request.namespace, name
        return (request.namespace, NO_FLEET) if self._in_namespace(request.namespace) else _NOWHERE
