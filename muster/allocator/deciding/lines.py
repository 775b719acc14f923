"""The lines in which requests wait for a server. Of those that a server would suit, the earliest is called first."""

import asyncio
import heapq
import itertools
import time
from bisect import bisect_left, insort
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.wants import line_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key
from muster.allocator.errors import NotDecidingError
from muster.kube import WorkQueue

MAX_CALLED = 32
"""How many waiting requests are worked on at once."""

# A caller that comes back with the same id within this time keeps its place.
_PLACE_KEPT_SECONDS = 10
_MAX_PLACES_KEPT = 20_000
# A refusal by a policy runs out with no change to any server.
_LOOK_SECONDS = 1
# However many lines there are, looking through them takes at most one part in this many of the time.
_REST_FACTOR = 10
_COSTLY_SECONDS = 0.01
_LOOKS_AT_A_TIME = 64


@dataclass(order=True, slots=True)
class Place:
    arrived: float
    number: int
    request: Request = field(compare=False)
    line: Hashable = field(compare=False)
    fleet: str = field(compare=False)
    called: asyncio.Event = field(compare=False, default_factory=asyncio.Event)


@dataclass
class _Room:
    """The lines of one namespace."""

    lines: dict[Hashable, list[Place]] = field(default_factory=dict)
    by_id: dict[str, list[Place]] = field(default_factory=dict)
    promised: dict[int, str] = field(default_factory=dict)
    """For each place that has been called and is still choosing, the server that it was called for."""
    rests: dict[str, float] = field(default_factory=dict)
    """Until when the lines of a fleet are left alone, because they are many. The other fleets' go on."""


class Lines:
    def __init__(self, offers: Callable[[Request], Iterator[str]]) -> None:
        """`offers` gives the names of the servers that a request could have now."""
        self._offers = offers
        self._rooms: dict[str, _Room] = {}
        self._queue = WorkQueue("line", self._call_first, workers=4)
        self._numbers = itertools.count()
        self._left: OrderedDict[tuple[str, str], tuple[float, float]] = OrderedDict()
        """By namespace and id: when the request left, and when it had arrived."""
        self._is_closed = False

    def stir(self, namespace: str) -> None:
        """Say that a server may have become available."""
        if namespace in self._rooms:
            self._queue.add((namespace, ""))

    def close(self) -> None:
        self._is_closed = True
        for room in self._rooms.values():
            for place in itertools.chain.from_iterable(room.lines.values()):
                place.called.set()

    def call_id(self, request: Request) -> None:
        """Its id has a server, so no request with that id need wait."""
        if room := self._rooms.get(request.namespace):
            for place in room.by_id.get(request.request_id, ()):
                place.called.set()

    @contextmanager
    def place_for(self, request: Request) -> Iterator[Place]:
        namespace, request_id = key = request.namespace, request.request_id
        room = self._rooms.setdefault(namespace, _Room())
        twins = room.by_id.setdefault(request_id, [])
        arrivals = [request.arrived, *(twin.arrived for twin in twins[:1])]
        if (left := self._left.pop(key, None)) and time.monotonic() - left[0] < _PLACE_KEPT_SECONDS:
            arrivals.append(left[1])
        place = Place(min(arrivals), next(self._numbers), request, line_of(request), request.fleet_name)
        twins.append(place)
        insort(room.lines.setdefault(place.line, []), place)
        self.stir(namespace)
        try:
            yield place
        finally:
            self._leave(room, place)

    async def turn_of(self, place: Place) -> bool:
        """Wait until it is called. Returns False if its time is up first, and raises if the lines are closed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(place.request.wait_left(time.monotonic())):
                if not self._is_closed:
                    await place.called.wait()
        if self._is_closed:
            raise NotDecidingError
        return place.called.is_set() and place.request.wait_left(time.monotonic()) > 0

    def put_back(self, place: Place) -> None:
        """It was called, and found no server after all."""
        place.called.clear()
        self._rooms[place.request.namespace].promised.pop(place.number, None)
        self.stir(place.request.namespace)

    async def run(self) -> None:
        await self._queue.run()

    async def _call_first(self, key: Key) -> float | None:
        if (room := self._rooms.get(key[0])) is None:
            return None
        now = time.monotonic()
        room.rests = {fleet: until for fleet, until in room.rests.items() if until > now}
        heads = sorted(line[0] for line in room.lines.values() if line[0].fleet not in room.rests)
        busy: defaultdict[str, float] = defaultdict(float)
        for looks in itertools.count(1):
            if not heads or len(room.promised) >= MAX_CALLED:
                break
            place, began = heapq.heappop(heads), time.perf_counter()
            if following := self._look_at(room, place):
                heapq.heappush(heads, following)
            busy[place.fleet] += time.perf_counter() - began
            if looks % _LOOKS_AT_A_TIME == 0:
                await asyncio.sleep(0)
        now, costly = time.monotonic(), {fleet for fleet, seconds in busy.items() if seconds > _COSTLY_SECONDS}
        room.rests |= {fleet: now + _REST_FACTOR * busy[fleet] for fleet in costly}
        await asyncio.sleep(_REST_FACTOR * sum(busy[fleet] for fleet in busy.keys() - costly))
        return min([_LOOK_SECONDS, *(until - now for until in room.rests.values())])

    def _look_at(self, room: _Room, place: Place) -> Place | None:
        """Returns the next in its line, unless no server suits this one, and so none suits the rest."""
        line = room.lines.get(place.line, [])
        at = bisect_left(line, place)
        if line[at : at + 1] == [place]:
            if not place.called.is_set() and not self._call(room, place):
                return None
            at += 1
        return line[at] if at < len(line) else None

    def _call(self, room: _Room, place: Place) -> bool:
        if name := next((name for name in self._offers(place.request) if name not in room.promised.values()), None):
            room.promised[place.number] = name
            place.called.set()
        return bool(name)

    def _leave(self, room: _Room, place: Place) -> None:
        namespace, request_id = key = place.request.namespace, place.request.request_id
        del room.lines[place.line][bisect_left(room.lines[place.line], place)]
        if not room.lines[place.line]:
            del room.lines[place.line]
        room.by_id[request_id].remove(place)
        if not room.by_id[request_id]:
            del room.by_id[request_id]
        if not room.lines:
            del self._rooms[namespace]
        room.promised.pop(place.number, None)
        self.stir(namespace)
        self._left[key] = time.monotonic(), place.arrived
        if len(self._left) > _MAX_PLACES_KEPT:
            self._left.popitem(last=False)
