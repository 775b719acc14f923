"""Leader election on a Lease. It saves wasted work; safety never depends on there being only one leader."""

import asyncio
import contextlib
import logging
import math
import os
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar, cast

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ApiError,
    ConflictError,
    NotFoundError,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Lease, LeaseSpec, Metadata
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from muster.kube.backoff import retry_pause
from muster.kube.client import Client

log = logging.getLogger(__name__)

_MIN_PAUSE_SECONDS = 0.03
# A Lease must outlast two slow renewals, so it grows by this many times what the last one took beyond its allowance.
_SLOWNESS_FACTOR = 4
_MAX_EXTRA_SECONDS = 60

_Reply = TypeVar("_Reply")


def _now() -> float:
    return asyncio.get_running_loop().time()


class Election:
    """One process's candidacy for one Lease, which expires `seconds` after its last renewal.

    While the API server is slow, the holder asks for a longer Lease. Otherwise it would expire before each renewal had
    been answered, and nobody could lead.
    """

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        *,
        seconds: float,
        notice: dict[str, str] | None = None,
        is_prepared: Callable[[], bool] = lambda: True,
    ) -> None:
        """`notice` goes on the Lease as annotations while we hold it. Until `is_prepared`, we only read the Lease."""
        self._is_prepared = is_prepared
        self.identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
        self._notice = notice or {}
        self.contacted = asyncio.Event()
        self._client = client
        self._namespace = namespace
        self._name = name
        self._seconds = seconds
        self._lease: Lease | None = None
        # Clocks differ between machines, so expiry is counted from when we saw the Lease change.
        self._changed_at = 0.0
        self._held_until = 0.0
        self._extra_seconds = 0
        self._calm_since = 0.0
        self._failures = 0
        self._error: ApiError | None = None
        self._look_now = asyncio.Event()

    @property
    def holder(self) -> str:
        return dig(self._lease, "spec", "holderIdentity") or ""

    @property
    def holders_notice(self) -> dict[str, str]:
        return annotations_of(self._lease) if self._lease and self.holder else {}

    @property
    def leading(self) -> bool:
        """This compares with the clock, so it is already false when a frozen process wakes up."""
        return _now() < self._held_until

    @property
    def calm_seconds(self) -> float:
        """For how long we have led with every renewal stored promptly, which shows that the cluster takes writes."""
        is_overdue = _now() - self._changed_at > self._allowance
        return 0 if self._failures or is_overdue or not self.leading else _now() - self._calm_since

    @property
    def extra_seconds(self) -> int:
        """By how much the Lease is lengthened because the API server has been slow."""
        return self._extra_seconds

    @property
    def _allowance(self) -> float:
        """The pause between renewals, and twice that for the call."""
        return 3 * self._seconds / 5

    def look_now(self) -> None:
        """Check the Lease without waiting for the next round, as its holder seems to be gone."""
        self._look_now.set()

    async def run(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run `lead` whenever we hold the Lease, cancel it when another does, and hand the Lease back at the end."""
        try:
            while True:
                while not await self._try_to_hold():
                    if self._failures:
                        await asyncio.sleep(self._retry_pause())
                    else:
                        await self._pause(self._seconds / 10)
                log.info("leading as %s", self.identity)
                async with asyncio.TaskGroup() as tasks:
                    term = tasks.create_task(lead())
                    await self._keep_holding()
                    term.cancel()
                log.warning("lost the lead")
        finally:
            await self._release()

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.sleep(_MIN_PAUSE_SECONDS)
                await self._look_now.wait()
        self._look_now.clear()

    async def _keep_holding(self) -> None:
        """Renew the Lease until we see that another process has held it.

        An API server outage only makes `leading` false. If a late renewal succeeds, nobody has led in between, so the
        same term goes on.
        """
        term = dig(self._lease, "spec", "leaseTransitions")
        while self.holder == self.identity and dig(self._lease, "spec", "leaseTransitions") == term:
            await asyncio.sleep(self._retry_pause() if self._failures else self._seconds / 5)
            await self._try_to_hold()
        self._held_until = 0.0

    def _retry_pause(self) -> float:
        return retry_pause(self._failures, self._error, first=self._seconds / 10, longest=self._seconds / 2)

    async def _try_to_hold(self) -> bool:
        try:
            held = await self._read_and_claim()
        except ApiError as error:
            log.warning("cannot reach Lease %s/%s: %s", self._namespace, self._name, error)
            self._failures, self._error = self._failures + 1, error
            return False
        self._failures = 0
        return held

    async def _read_and_claim(self) -> bool:
        # The holder needs no read, since its renewal fails if the Lease has changed.
        if self.holder != self.identity:
            await self._read()
        if not (self._is_available() and self._is_prepared()):
            return False
        began, seconds = _now(), self._seconds + self._extra_seconds
        # We stop leading a little before another process may take the Lease. This renewal may shorten it.
        self._held_until = min(self._held_until, began + 0.9 * seconds)
        was_calm, last_change = self.leading and not self._failures, self._changed_at
        try:
            self._observe(await self._timed(self._claim()))
        except (ConflictError, NotFoundError):
            await self._read()
            return False
        self._held_until = began + 0.9 * seconds
        if not was_calm or _now() - last_change > self._allowance:
            self._calm_since = _now()
        return True

    async def _read(self) -> None:
        self._observe(await self._timed(self._client.find(LEASES, self._namespace, self._name)))
        self.contacted.set()

    async def _timed(self, call: Awaitable[_Reply]) -> _Reply:
        began = _now()
        reply = await call
        excess = max(_now() - began - self._seconds / 5, 0)
        # It shrinks in steps, because one quick reply may be luck.
        self._extra_seconds = min(
            max(math.ceil(_SLOWNESS_FACTOR * excess), self._extra_seconds * 2 // 3), _MAX_EXTRA_SECONDS
        )
        return reply

    def _observe(self, lease: Lease | None) -> None:
        if dig(lease, "spec") != dig(self._lease, "spec"):
            self._changed_at = _now()
        self._lease = lease
        if self.holder != self.identity:
            self._held_until = 0.0

    def _is_available(self) -> bool:
        duration: int = dig(self._lease, "spec", "leaseDurationSeconds") or 0
        return self.holder in ("", self.identity) or _now() - self._changed_at > duration

    async def _claim(self) -> Lease:
        now = timestamp(time.time(), precise=True)
        spec: LeaseSpec = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": math.ceil(self._seconds) + self._extra_seconds,
            "renewTime": now,
        }
        if self.holder != self.identity:
            spec |= {"acquireTime": now, "leaseTransitions": (dig(self._lease, "spec", "leaseTransitions") or 0) + 1}
        if self._lease is None:
            metadata: Metadata = {"namespace": self._namespace, "name": self._name, "annotations": self._notice}
            return await self._client.create(LEASES, {"metadata": metadata, "spec": spec})
        return await self._write(self._lease, spec)

    async def _write(self, lease: Lease, spec: LeaseSpec) -> Lease:
        update = merged(lease, {"metadata": {"annotations": self._notice}, "spec": spec})
        return cast("Lease", await self._client.request("PUT", LEASES.path(self._namespace, self._name), update))

    async def _release(self) -> None:
        self._held_until = 0.0
        if self.holder != self.identity:
            return
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(2):
                # A renewal that was cancelled may still have been stored, so our copy may be out of date.
                self._observe(await self._client.find(LEASES, self._namespace, self._name))
                if self._lease is not None and self.holder == self.identity:
                    self._observe(await self._write(self._lease, {"holderIdentity": ""}))
