"""A queue of keys to reconcile. A key waits in it at most once, and one worker at a time handles it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ApiError,
    ConflictError,
    NotFoundError,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.05
_MAX_RETRY_SECONDS = 10.0


class WorkQueue:
    """`reconcile` acts on a key's current state, and returns the seconds until it wants another look, or None."""

    def __init__(self, name: str, reconcile: Callable[[Key], Awaitable[float | None]], workers: int) -> None:
        self.name = name
        self.added = self.retries = 0
        self.on_pass: Callable[[float, float], None] | None = None
        """Called after each reconcile with the seconds that its key waited and the seconds that it ran."""
        self._reconcile = reconcile
        self._workers = workers
        self._order: asyncio.Queue[Key] = asyncio.Queue()
        # These two hold perf_counter times, for metrics only. uvloop's clock has millisecond steps, which would
        # round most reconciles down to nothing.
        self._wanted: dict[Key, float] = {}
        self._active: dict[Key, float] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}

    @property
    def depth(self) -> int:
        return len(self._wanted)

    def unfinished(self) -> list[float]:
        """The seconds that each running reconcile has taken so far."""
        return [time.perf_counter() - began for began in self._active.values()]

    def add(self, key: Key) -> None:
        if key not in self._wanted:
            self._wanted[key] = time.perf_counter()
            self.added += 1
            if key not in self._active:
                self._order.put_nowait(key)

    def add_after(self, key: Key, seconds: float) -> None:
        """Add `key` in `seconds` at the latest. Calls until then are merged."""
        loop = asyncio.get_running_loop()
        due = loop.time() + seconds
        if timer := self._timers.get(key):
            if timer.when() <= due:
                return
            timer.cancel()
        # uvloop gives a handle without a due time for a delay that rounds to nothing.
        if seconds < 0.002:
            self._timers.pop(key, None)
            self.add(key)
        else:
            self._timers[key] = loop.call_later(seconds, self._fire, key)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._workers):
                    workers.create_task(self._work())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    def _fire(self, key: Key) -> None:
        del self._timers[key]
        self.add(key)

    async def _work(self) -> None:
        while True:
            key = await self._order.get()
            began = self._active[key] = time.perf_counter()
            waited = began - self._wanted.pop(key)
            again = await self._attempt(key)
            del self._active[key]
            if self.on_pass:
                self.on_pass(waited, time.perf_counter() - began)
            if key in self._wanted:
                self._order.put_nowait(key)
            if again is not None:
                self.add_after(key, again)
            # A reconcile with nothing to do never suspends, and a long run of those would starve the loop.
            await asyncio.sleep(0)

    async def _attempt(self, key: Key) -> float | None:
        try:
            again = await self._reconcile(key)
        except (ConflictError, NotFoundError):
            pass  # The cache was behind, which is routine and not worth a log line.
        except ApiError as error:
            log.warning("%s %s/%s: %s", self.name, *key, error)
        except Exception:  # One odd object must not stop the others.
            log.exception("%s %s/%s failed", self.name, *key)
        else:
            self._failures.pop(key, None)
            return again
        self.retries += 1
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        return float(min(_FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 16), _MAX_RETRY_SECONDS))
