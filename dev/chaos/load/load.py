"""Who allocates from which fleet, through which door, and how long each match lasts."""

import asyncio
import itertools
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, closing
from functools import partial
from urllib.parse import urlsplit

import aiohttp
from grpclib.client import Channel

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.delivery import is_undelivered
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from chaos.audit.evidence import CAPACITY, ENDED, MATCH, SEATS, SHARED, Evidence
from chaos.audit.history import History
from chaos.load.conditions import Conditions
from chaos.load.doors import Door, grpc_door, kubernetes_door, module_door, rest_door
from chaos.load.games import Games
from chaos.load.matchmaker import Matchmaker
from chaos.scene.fleets import BYSTANDER, MEASURED, REAL, SHARED_FLEET, Fleet
from muster.kube import Client

# This real match lasts the whole run, and its sidecar is the one that fails.
REAL_RESIDENT = "real-resident"

# These matches last the whole run, through every scale-down and rollout.
_RESIDENTS = 4
_LONG_SHARE = 0.005
# Replacing a server costs a dozen writes, and reusing it one.
_SHUTDOWN_SHARE = 0.01
# Starting Ansible takes a second of CPU.
_MODULE_PAUSE_SECONDS = 10
_SIDE_PAUSE_SECONDS = 0.25
_REAL_PAUSE_SECONDS = 1


class Load:
    def __init__(
        self,
        client: Client,
        urls: Sequence[str],
        history: History,
        evidence: Evidence,
        seed: int,
        conditions: Conditions,
    ) -> None:
        self._client = client
        self._urls = urls
        self._history = history
        self._evidence = evidence
        self._seed = seed
        self._matchmaker = Matchmaker(evidence, lambda: bool(conditions.held_up))
        self._conditions = conditions
        self._games = Games(client, history)
        self._numbers = itertools.count()
        self._tickets_in_doubt: set[str] = set()
        self._tasks = asyncio.TaskGroup()

    async def run(self, is_over: Callable[[], bool]) -> None:
        """Returns when every request has its server, and all matches but the residents' and shared ones have ended."""

        async def repeat(step: Callable[[], Awaitable[None]], pause: float) -> None:
            while not is_over():
                await step()
                await asyncio.sleep(pause)

        async with AsyncExitStack() as stack:
            http = await stack.enter_async_context(aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))
            channels = [Channel(url.hostname, url.port) for url in map(urlsplit, self._urls)]
            rest, grpc = rest_door(http, self._urls), grpc_door([stack.enter_context(closing(c)) for c in channels])
            kubernetes = kubernetes_door(self._client)
            await self._allocate(rest, REAL, REAL_RESIDENT)
            steps: list[tuple[Callable[[], Awaitable[None]], float]] = [
                *((partial(self._play, door), 0) for door in [rest] * 18 + [grpc] * 4 + [kubernetes] * 2),
                (partial(self._play, module_door()), _MODULE_PAUSE_SECONDS),
                *((partial(self._take_seat, door), _SIDE_PAUSE_SECONDS) for door in (rest, grpc, kubernetes)),
                (partial(self._abandon, rest, is_over), _SIDE_PAUSE_SECONDS),
                (partial(self._play_real, rest), _REAL_PAUSE_SECONDS),
                (partial(self._stand_by, rest), _SIDE_PAUSE_SECONDS),
                (self._end_finished_matches, _SIDE_PAUSE_SECONDS),
            ]
            async with self._tasks:
                for step, pause in steps:
                    self._tasks.create_task(repeat(step, pause))

    async def _play(self, door: Door) -> None:
        number = next(self._numbers)
        match, rng = f"match-{number}", random.Random(f"{self._seed}/{number}")
        is_long, shuts_down = rng.random() < _LONG_SHARE, rng.random() < _SHUTDOWN_SHARE
        server, in_doubt = await self._allocate(door, MEASURED, match)
        if number < _RESIDENTS or is_long or in_doubt:
            await self._games.claim(server, match)
        if number >= _RESIDENTS:
            await self._end(server, match, is_long=is_long or in_doubt, shuts_down=shuts_down)

    async def _abandon(self, door: Door, is_over: Callable[[], bool]) -> None:
        match = f"abandoned-{next(self._numbers)}"
        server, _ = await self._allocate(door, MEASURED, match)
        await self._games.abandon(server, match, is_over)

    async def _stand_by(self, door: Door) -> None:
        match = f"bystander-{next(self._numbers)}"
        server, in_doubt = await self._allocate(door, BYSTANDER, match)
        self._evidence.bystander_served_at.append(time.monotonic())
        # Beside a broken neighbour it uses its servers up, so that it needs the controller too.
        await self._end(server, match, is_long=in_doubt, shuts_down=self._conditions.has_broken_neighbour)

    async def _play_real(self, door: Door) -> None:
        match = f"real-{next(self._numbers)}"
        server, in_doubt = await self._allocate(door, REAL, match)
        await (self._matchmaker.outlast_attempts() if in_doubt else asyncio.sleep(_REAL_PAUSE_SECONDS))
        await self._games.end_real(server, match)

    async def _take_seat(self, door: Door) -> None:
        async def settle() -> None:
            await self._matchmaker.outlast_attempts()
            self._tickets_in_doubt.remove(ticket)

        ticket = f"seat-{next(self._numbers)}"
        with_room = SHARED_FLEET.selector | {"lists": {SEATS: {"minAvailable": 1}}}
        spec = {
            "selectors": [with_room | {"gameServerState": state} for state in (states.ALLOCATED, states.READY)],
            "metadata": {"annotations": {MATCH: SHARED, ENDED: ""}},
            "lists": {SEATS: {"addValues": [ticket]}},
            "requestId": ticket,
        }
        _, in_doubt = await self._matchmaker.allocate(door, SHARED_FLEET.namespace, spec, self._random_for(ticket))
        if in_doubt:
            self._tickets_in_doubt.add(ticket)
            self._tasks.create_task(settle())

    async def _end_finished_matches(self) -> None:
        for server in list(self._history.servers.values()):
            if states.state_of(server) == states.ALLOCATED and (self._is_full(server) or self._is_unused(server)):
                await self._games.try_to_end(server)

    def _is_full(self, server: GameServer) -> bool:
        tickets = dig(server, "status", "lists", SEATS, "values") or ()
        return len(tickets) >= CAPACITY and all(
            ticket in self._evidence.answers and ticket not in self._tickets_in_doubt for ticket in tickets
        )

    def _is_unused(self, server: GameServer) -> bool:
        """Whether Muster has marked it, and its caller plays elsewhere. A game gives up when nobody joins."""
        if names.CLAIM_SECONDS_ANNOTATION in annotations_of(server):
            return False  # Muster must take that one back itself.
        answer = self._evidence.answers.get(annotations_of(server).get(MATCH, ""))
        return bool(answer and answer.server != name_of(server) and is_undelivered(server))

    async def _allocate(self, door: Door, fleet: Fleet, match: str) -> tuple[str, bool]:
        rng = self._random_for(match)
        spec = {
            "selectors": [fleet.selector],
            "scheduling": rng.choice((names.PACKED, names.DISTRIBUTED)),
            "metadata": {"annotations": {MATCH: match}},
            "requestId": match,
        }
        return await self._matchmaker.allocate(door, fleet.namespace, spec, rng)

    async def _end(self, server: str, match: str, *, is_long: bool, shuts_down: bool) -> None:
        async def later() -> None:
            await self._matchmaker.outlast_attempts()
            await self._games.end(server, match, shuts_down=shuts_down)

        if is_long:
            self._tasks.create_task(later())
        else:
            await self._games.end(server, match, shuts_down=shuts_down)

    def _random_for(self, request: str) -> random.Random:
        return random.Random(f"{self._seed}/{request}")
