"""Tells people about the objects that a controller cannot handle, and about an API server that keeps failing."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from prometheus_client.core import GaugeMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ApiError,
    ConflictError,
    NotFoundError,
    RefusedError,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    annotations_of,
    key_of,
    set_aside_reason,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    SET_ASIDE_ANNOTATION,
    WRITE_REFUSED_EVENT,
)
from muster.kube import Cache, WorkQueue
from muster.service.events import Events

# Each Event is a write, so a single failed call is not worth one.
_FAILURES_BEFORE_EVENT = 3
# A policy that refuses our writes would refuse the annotation too. So the doctor goes by an Event that is repeated.
_REFUSAL_EVENT_SECONDS = 240
# An API server that is starting refuses everything for a moment.
_BRIEF_REFUSAL_SECONDS = 5

_Shape = TypeVar("_Shape", bound=Object)


class Problems(Generic[_Shape]):
    """Stores why an object is set aside in its annotation, where the allocator and the doctor see it."""

    def __init__(self, queue: WorkQueue, cache: Cache[_Shape], events: Events) -> None:
        self._queue = queue
        self._cache = cache
        self._events = events
        self._refused: set[Key] = set()
        self._refusal_event_due: dict[Key, float] = {}
        queue.after_pass = self._report

    def add_count(self, family: GaugeMetricFamily) -> None:
        failing = self._queue.set_aside.keys() | self._refused
        count = sum(bool(set_aside_reason(obj)) or key_of(obj) in failing for obj in self._cache)
        family.add_metric([self._cache.resource.kind], count)

    async def _report(self, key: Key, error: Exception | None) -> None:
        if error is None:
            self._refused.discard(key)
            self._refusal_event_due.pop(key, None)
        if (obj := self._cache.get(key)) is None:
            return
        if isinstance(error, ApiError) and not isinstance(error, ConflictError | NotFoundError):
            self._report_failed_write(obj, error)
        reason = obj["metadata"].get("musterUnreadable") or self._queue.set_aside.get(key)
        # Only a pass that succeeds shows that the cause is gone.
        if reason == annotations_of(obj).get(SET_ASIDE_ANNOTATION) or (error and not reason):
            return
        metadata = {"uid": obj["metadata"]["uid"], "annotations": {SET_ASIDE_ANNOTATION: reason}}
        await self._cache.patch(obj, {"metadata": metadata})
        if reason:
            self._events.record(obj, "SetAside", f"Set aside: {reason}", warning=True)

    def _report_failed_write(self, obj: _Shape, error: ApiError) -> None:
        key, now = key_of(obj), time.monotonic()
        if not isinstance(error, RefusedError):
            if self._queue.failures_of(key) == _FAILURES_BEFORE_EVENT:
                message = f"The API server cannot take a write now, and it will be tried again: {error}"
                self._events.record(obj, "ApiUnavailable", message, warning=True)
        elif now >= self._refusal_event_due.setdefault(key, now + _BRIEF_REFUSAL_SECONDS):
            self._refused.add(key)
            self._refusal_event_due[key] = now + _REFUSAL_EVENT_SECONDS
            self._events.record(obj, WRITE_REFUSED_EVENT, f"The controller's write is refused: {error}", warning=True)


def set_aside_family(counters: Sequence[Callable[[GaugeMetricFamily], None]]) -> Iterator[Metric]:
    family = GaugeMetricFamily(
        "muster_set_aside_objects", "Objects that cannot be read or reconciled.", labels=["kind"]
    )
    for add_count in counters:
        add_count(family)
    yield family
