"""Tells people about the objects that a controller cannot handle, and about an API server that keeps failing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from prometheus_client.core import GaugeMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import TemporaryError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    annotations_of,
    key_of,
    set_aside_reason,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SET_ASIDE_ANNOTATION
from muster.controller.events import Events
from muster.kube import Cache, WorkQueue

# Each Event is a write, so a single failed call is not worth one.
_FAILURES_BEFORE_EVENT = 3

_Shape = TypeVar("_Shape", bound=Object)


class Problems(Generic[_Shape]):
    """Stores why an object is set aside in its annotation, where the allocator and the doctor see it."""

    def __init__(self, queue: WorkQueue, cache: Cache[_Shape], events: Events) -> None:
        self._queue = queue
        self._cache = cache
        self._events = events
        queue.after_pass = self._report

    def add_count(self, family: GaugeMetricFamily) -> None:
        count = sum(bool(set_aside_reason(obj)) or key_of(obj) in self._queue.set_aside for obj in self._cache)
        family.add_metric([self._cache.resource.kind], count)

    async def _report(self, key: Key, error: Exception | None) -> None:
        if (obj := self._cache.get(key)) is None:
            return
        if isinstance(error, TemporaryError) and self._queue.failures_of(key) == _FAILURES_BEFORE_EVENT:
            message = f"The API server cannot take a write now, and it will be tried again: {error}"
            self._events.record(obj, "ApiUnavailable", message, warning=True)
        reason = obj["metadata"].get("musterUnreadable") or self._queue.set_aside.get(key)
        # Only a pass that succeeds shows that the cause is gone.
        if reason == annotations_of(obj).get(SET_ASIDE_ANNOTATION) or (error and not reason):
            return
        metadata = {"uid": obj["metadata"]["uid"], "annotations": {SET_ASIDE_ANNOTATION: reason}}
        await self._cache.patch(obj, {"metadata": metadata})
        if reason:
            self._events.record(obj, "SetAside", f"Set aside: {reason}", warning=True)


def set_aside_family(counters: Sequence[Callable[[GaugeMetricFamily], None]]) -> Iterator[Metric]:
    family = GaugeMetricFamily(
        "muster_set_aside_objects", "Objects that cannot be read or reconciled.", labels=["kind"]
    )
    for add_count in counters:
        add_count(family)
    yield family
