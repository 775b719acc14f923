"""Which waiting key a work queue starts next, so that no group of keys can hold up the others."""

from collections import Counter, deque
from collections.abc import Hashable

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key

# A pass that has run this long is waiting for something, and puts no load on the API server.
STUCK_SECONDS = 1.0


class FairOrder:
    """Groups take turns. A lone group may use all `workers`, and each of several may always use an equal share.

    A group gets its share even while another group's passes occupy every worker, since those may be stuck.
    """

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._waiting: dict[Hashable, deque[Key]] = {}
        self._running: dict[Key, tuple[Hashable, float]] = {}
        self._running_in: Counter[Hashable] = Counter()

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def add(self, key: Key, group: Hashable) -> None:
        self._waiting.setdefault(group, deque()).append(key)

    def start_next(self, now: float) -> Key | None:
        if not self._waiting or (group := self._next_group(now)) is None:
            return None
        keys = self._waiting.pop(group)
        key = keys.popleft()
        if keys:
            self._waiting[group] = keys
        self._running[key] = group, now
        self._running_in[group] += 1
        return key

    def finish(self, key: Key) -> None:
        group, _ = self._running.pop(key)
        self._running_in[group] -= 1
        if not self._running_in[group]:
            del self._running_in[group]

    def _next_group(self, now: float) -> Hashable | None:
        if len(self._running) < self._workers:
            return next(iter(self._waiting))
        # However many groups there are, the API server gets a bounded number of new passes at once.
        if sum(now - began < STUCK_SECONDS for _, began in self._running.values()) >= 2 * self._workers:
            return None
        groups = len(self._waiting) + sum(group not in self._waiting for group in self._running_in)
        share = max(self._workers // groups, 1)
        return next((group for group in self._waiting if self._running_in[group] < share), None)
