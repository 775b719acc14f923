"""A queue of keys to reconcile. A key waits in it at most once, and one worker at a time handles it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Hashable

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ApiError,
    ConflictError,
    NotFoundError,
    UnavailableError,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key
from muster.kube.backoff import retry_pause
from muster.kube.fair_order import STUCK_SECONDS, FairOrder

log = logging.getLogger(__name__)

PASS_SECONDS = 60
_MAX_RETRY_SECONDS = 10.0
# After this many unexpected errors in a row, a key is set aside. It then waits for a change, or for a long time.
_CRASHES_TO_SET_ASIDE = 3
_SET_ASIDE_SECONDS = 300.0
_MAX_REASON_LENGTH = 300


class WorkQueue:
    """`reconcile` acts on a key's current state, and returns the seconds until it wants another look, or None.

    The workers are shared fairly between groups of keys, which are namespaces unless `group_of` says otherwise.
    """

    def __init__(
        self,
        name: str,
        reconcile: Callable[[Key], Awaitable[float | None]],
        workers: int,
        group_of: Callable[[Key], Hashable] = lambda key: key[0],
    ) -> None:
        self.name = name
        self.added = self.retries = 0
        self.on_pass: Callable[[float, float], None] | None = None
        """Called after each reconcile with the seconds that its key waited and the seconds that it ran."""
        self.after_pass: Callable[[Key, Exception | None], Awaitable[None]] | None = None
        """Called after each reconcile with its error, if it had one."""
        self.set_aside: dict[Key, str] = {}
        """The keys whose reconcile keeps crashing, each with the error."""
        self._reconcile = reconcile
        self._group_of = group_of
        self._order = FairOrder(workers)
        self._may_start = asyncio.Event()
        # These two hold perf_counter times, for metrics only. uvloop's clock has millisecond steps, which would
        # round most reconciles down to nothing.
        self._wanted: dict[Key, float] = {}
        self._active: dict[Key, float] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        self._crashes: dict[Key, int] = {}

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
                self._line_up(key)

    def failures_of(self, key: Key) -> int:
        """How many of this key's passes have failed in a row."""
        return self._failures.get(key, 0)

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
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.TaskGroup() as passes:
                while True:
                    self._may_start.clear()
                    if (key := self._order.start_next(loop.time())) is None:
                        await self._wait_for_room()
                        continue
                    self._active[key] = time.perf_counter()
                    passes.create_task(self._work(key, self._wanted.pop(key)))
                    # A reconcile with nothing to do never suspends, and a long run of those would starve the loop.
                    await asyncio.sleep(0)
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _wait_for_room(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(STUCK_SECONDS if self._order.has_waiting else None):
                await self._may_start.wait()

    def _line_up(self, key: Key) -> None:
        self._order.add(key, self._group_of(key))
        self._may_start.set()

    def _fire(self, key: Key) -> None:
        del self._timers[key]
        self.add(key)

    async def _work(self, key: Key, wanted_at: float) -> None:
        again, error = await self._attempt(key)
        if self.after_pass:
            try:
                await self.after_pass(key, error)
            except ApiError as failure:
                log.warning("%s %s/%s: cannot report its state: %s", self.name, *key, failure)
                again = min(again or _MAX_RETRY_SECONDS, _MAX_RETRY_SECONDS)
        began = self._active.pop(key)
        self._order.finish(key)
        self._may_start.set()
        if self.on_pass:
            self.on_pass(began - wanted_at, time.perf_counter() - began)
        if key in self._wanted:
            self._line_up(key)
        if again is not None:
            self.add_after(key, again)

    async def _attempt(self, key: Key) -> tuple[float | None, Exception | None]:
        try:
            async with asyncio.timeout(PASS_SECONDS):
                again = await self._reconcile(key)
        except TimeoutError:
            return self._failed(key, UnavailableError(0, f"the pass did not end within {PASS_SECONDS} s"))
        except Exception as error:  # noqa: BLE001 - one odd object must not stop the others
            return self._failed(key, error)
        for record in (self._failures, self._crashes, self.set_aside):
            record.pop(key, None)
        return again, None

    def _failed(self, key: Key, error: Exception) -> tuple[float, Exception]:
        self.retries += 1
        self._failures[key] = self.failures_of(key) + 1
        if not isinstance(error, ApiError):
            self._crashed(key, error)
        elif not isinstance(error, ConflictError | NotFoundError):  # Those only mean that the cache was behind.
            log.warning("%s %s/%s: %s", self.name, *key, error)
        if key in self.set_aside and not isinstance(error, ApiError):
            return _SET_ASIDE_SECONDS, error
        return retry_pause(self._failures[key], error, longest=_MAX_RETRY_SECONDS), error

    def _crashed(self, key: Key, error: Exception) -> None:
        self._crashes[key] = self._crashes.get(key, 0) + 1
        if self._crashes[key] == 1:
            log.error("%s %s/%s failed", self.name, *key, exc_info=error)
        if self._crashes[key] >= _CRASHES_TO_SET_ASIDE:
            reason = f"the controller cannot handle it: {type(error).__name__}: {error}"
            self.set_aside.setdefault(key, reason[:_MAX_REASON_LENGTH])
