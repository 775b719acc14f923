"""Status writes for sets and Fleets, merged so that a burst of changes costs a few writes."""

import time
from collections.abc import Mapping
from typing import Generic, TypeVar

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.replica_counts import status_changes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from muster.kube import Cache

_Shape = TypeVar("_Shape", bound=Object)


class StatusWriter(Generic[_Shape]):
    def __init__(self, cache: Cache[_Shape], seconds_between: float) -> None:
        self._cache = cache
        self._seconds_between = seconds_between
        self._next_write: dict[Key, float] = {}
        cache.listen(self._forget_if_gone)

    def wait_for(self, obj: Object) -> float:
        """The seconds until its status may be written again; there is no use in working it out before."""
        return max(self._next_write.get(key_of(obj), 0) - time.monotonic(), 0)

    async def write(self, obj: Object, fields: Mapping[str, object]) -> None:
        if changes := status_changes(obj, fields):
            await self._cache.patch(obj, conditional(obj, {"status": changes}), "status")
            self._next_write[key_of(obj)] = time.monotonic() + self._seconds_between

    def _forget_if_gone(self, old: Object | None, new: Object | None) -> None:
        if old and not new:
            self._next_write.pop(key_of(old), None)
