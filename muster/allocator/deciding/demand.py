"""Counts the requests that a Fleet could not serve, and stores that in its status for the autoscaler."""

import asyncio
import math
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.wants import servers_wanted
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.demand import REPORT_LASTS_SECONDS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, Key, dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, UnmetDemand
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from muster.allocator.deciding.fleets import Fleets
from muster.kube import WorkQueue

_SECONDS_BETWEEN_WRITES = 0.5
# Most requests that may wait are served at once, and those must cost no write.
_SECONDS_BEFORE_COUNTING = 0.1
# The requests that waited at the last leader need a moment to come to this one.
_TAKEOVER_SECONDS = 3
# A caller whose call is too short for its whole wait comes back within this time, and has not been refused.
_RETURN_SECONDS = 2
# After this long, a part of a server that was rounded up no longer makes up for new refusals.
_ROUNDING_SECONDS = 5
_REFUSAL_REMEMBERED_SECONDS = 300
_MAX_REFUSALS_REMEMBERED = 50_000


@dataclass
class _Tally:
    waiting: Counter[str] = field(default_factory=Counter)
    """How many requests wait, by their id."""
    shares: dict[str, Fraction] = field(default_factory=dict)
    refused: int = 0
    refused_servers: Fraction = Fraction()
    """These two are not stored yet."""
    written_at: float = -math.inf
    rounded_at: float = -math.inf


class DemandReports:
    def __init__(self, fleets: Fleets) -> None:
        self._fleets = fleets
        self._queue = WorkQueue("demand", self._write, workers=4)
        self._tallies: dict[Key, _Tally] = {}
        self._refused_at: OrderedDict[tuple[str, str], float] = OrderedDict()
        self._expired: dict[tuple[str, str], asyncio.TimerHandle] = {}

    async def run(self) -> None:
        with self._fleets.cache.listening(self._on_fleet):
            await self._queue.run()

    @contextmanager
    def waiting(self, request: Request) -> Iterator[None]:
        tallies: list[tuple[Key, _Tally, Fraction]] = []
        name = request.request_id
        if expired := self._expired.pop((request.namespace, name), None):
            expired.cancel()

        def count() -> None:
            tallies.extend(self._tallies_for(request))
            for _, tally, share in tallies:
                tally.waiting[name] += 1
                tally.shares[name] = share

        counting = asyncio.get_running_loop().call_later(_SECONDS_BEFORE_COUNTING, count)
        try:
            yield
        finally:
            counting.cancel()
            for key, tally, _ in tallies:
                tally.waiting[name] -= 1
                if not tally.waiting[name]:
                    del tally.waiting[name], tally.shares[name]
                self._queue.add(key)

    def refused(self, request: Request) -> None:
        if not request.wait_seconds:
            self._count_refusal(request)
        elif (key := (request.namespace, request.request_id)) not in self._expired:
            self._expired[key] = asyncio.get_running_loop().call_later(_RETURN_SECONDS, self._count_refusal, request)

    def _count_refusal(self, request: Request) -> None:
        self._expired.pop((request.namespace, request.request_id), None)
        if request.request_id:
            key, now = (request.namespace, request.request_id), time.monotonic()
            is_repeat = now - self._refused_at.pop(key, -math.inf) < _REFUSAL_REMEMBERED_SECONDS
            self._refused_at[key] = now
            if len(self._refused_at) > _MAX_REFUSALS_REMEMBERED:
                self._refused_at.popitem(last=False)
            if is_repeat:
                return
        for _, tally, share in self._tallies_for(request):
            if time.monotonic() - tally.rounded_at > _ROUNDING_SECONDS:
                tally.refused_servers = max(tally.refused_servers, Fraction())
            tally.refused += 1
            tally.refused_servers += share

    def _tallies_for(self, request: Request) -> list[tuple[Key, _Tally, Fraction]]:
        found = []
        for name, share in servers_wanted(request, self._fleets.in_namespace(request.namespace)).items():
            key = request.namespace, name
            self._queue.add(key)
            found.append((key, self._tallies.setdefault(key, _Tally()), share))
        return found

    def _on_fleet(self, old: Fleet | None, new: Fleet | None) -> None:
        if new and not old and dig(new, "status", "demand", "waiting"):
            self._queue.add_after(key_of(new), _TAKEOVER_SECONDS)
        elif old and not new:
            self._tallies.pop(key_of(old), None)

    async def _write(self, key: Key) -> float | None:
        if (fleet := self._fleets.cache.get(key)) is None:
            return None
        tally = self._tallies.setdefault(key, _Tally())
        age = time.monotonic() - tally.written_at
        if age < _SECONDS_BETWEEN_WRITES:
            return _SECONDS_BETWEEN_WRITES - age
        stored: Json = dig(fleet, "status", "demand") or {}
        # A part of a server is rounded up, and made up for by the next refusals.
        refused, servers = tally.refused, math.ceil(tally.refused_servers)
        demand: UnmetDemand = {
            "waiting": len(tally.waiting),
            "waitingServers": math.ceil(sum(share * count for share, count in Counter(tally.shares.values()).items())),
            "refused": stored.get("refused", 0) + refused,
            "refusedServers": stored.get("refusedServers", 0) + servers,
        }
        is_getting_old = tally.waiting and age >= REPORT_LASTS_SECONDS / 3
        if is_getting_old or any(stored.get(name, 0) != count for name, count in demand.items()):
            demand["observedAt"] = timestamp(time.time(), precise=True)
            await self._fleets.cache.patch(fleet, conditional(fleet, {"status": {"demand": demand}}), "status")
            tally.refused, tally.refused_servers = tally.refused - refused, tally.refused_servers - servers
            tally.written_at = time.monotonic()
            if servers:
                tally.rounded_at = tally.written_at
        return REPORT_LASTS_SECONDS / 6 if tally.waiting else None
