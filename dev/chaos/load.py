"""Matchmakers that retry with their request id, and the games that they start."""

import asyncio
import itertools
import math
import random
from collections.abc import Callable, Sequence

import aiohttp
import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, annotations_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from chaos.audit.evidence import ENDED, MATCH, Answer, Evidence
from chaos.audit.history import History
from chaos.fleet import NAME, NAMESPACE
from chaos.patience import until
from muster.kube import ApiError, Client

_CALLERS = 24
# These matches last the whole run, through every scale-down and rollout.
_RESIDENTS = 4
_LONG_SHARE, _LONG_SECONDS = 0.005, 5
# Replacing a server costs a dozen writes, and reusing it one.
_SHUTDOWN_SHARE = 0.01
# This is shorter than a failover, so that a retry races with the attempt that it replaces.
_PATIENCE = aiohttp.ClientTimeout(total=2.5)
_RETRY_SECONDS = 0.25
_HISTORY_LAG_SECONDS = 30
_NO_SERVER = "429"


class Load:
    def __init__(
        self,
        client: Client,
        urls: Sequence[str],
        history: History,
        evidence: Evidence,
        seed: int,
        is_frozen: Callable[[], bool],
    ) -> None:
        self._client = client
        self._urls = urls
        self._history = history
        self._evidence = evidence
        self._seed = seed
        self._is_frozen = is_frozen
        self._numbers = itertools.count()

    async def run(self, is_over: Callable[[], bool]) -> None:
        """Returns when every request has its server, and all matches but the residents' have ended."""
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(connector=connector, timeout=_PATIENCE) as http, asyncio.TaskGroup() as tasks:
            for _ in range(_CALLERS):
                tasks.create_task(self._call(http, tasks, is_over))

    async def _call(self, http: aiohttp.ClientSession, tasks: asyncio.TaskGroup, is_over: Callable[[], bool]) -> None:
        while not is_over():
            number = next(self._numbers)
            match, rng = f"match-{number}", random.Random(f"{self._seed}/{number}")
            is_long, shuts_down = rng.random() < _LONG_SHARE, rng.random() < _SHUTDOWN_SHARE
            server, in_doubt = await self._allocate(http, match, rng)
            if number < _RESIDENTS:
                continue
            if is_long or in_doubt:
                tasks.create_task(self._play_long(server, match, shuts_down))
            else:
                await self._end(server, match, shuts_down)

    async def _allocate(self, http: aiohttp.ClientSession, match: str, rng: random.Random) -> tuple[str, bool]:
        """Return the server's name, and whether an earlier attempt may still be on its way."""
        request = {
            "namespace": NAMESPACE,
            "selectors": [{"matchLabels": {names.FLEET_LABEL: NAME}}],
            "scheduling": rng.choice((names.PACKED, names.DISTRIBUTED)),
            "metadata": {"annotations": {MATCH: match}},
            "requestId": match,
        }
        evidence, in_doubt, door = self._evidence, False, rng.randrange(len(self._urls))
        evidence.unanswered.add(match)
        while True:
            outcome, reply = await _attempt(http, self._urls[door % len(self._urls)], request)
            evidence.attempts[outcome] = evidence.attempts.get(outcome, 0) + 1
            if reply is not None:
                ports = tuple(each["port"] for each in reply["ports"])
                evidence.answers[match] = Answer(reply["gameServerName"], reply["nodeName"], ports)
                evidence.unanswered.remove(match)
                return reply["gameServerName"], in_doubt
            in_doubt |= outcome != _NO_SERVER
            door += 1
            await asyncio.sleep(rng.uniform(0, 2 * _RETRY_SECONDS))

    async def _play_long(self, server: str, match: str, shuts_down: bool) -> None:
        """Play until no frozen allocator can still hold an attempt, since an id is remembered only during its match."""
        await until(lambda: not self._is_frozen(), math.inf)
        await asyncio.sleep(_LONG_SECONDS)
        await self._end(server, match, shuts_down)

    async def _end(self, name: str, match: str, shuts_down: bool) -> None:
        """End a match with the patch that the sidecar uses. If the match is not there, the checks will say why."""

        def playing() -> GameServer | None:
            server = self._history.servers.get(name)
            is_ours = server and states.state_of(server) == states.ALLOCATED and annotations_of(server).get(MATCH)
            return server if is_ours == match else None

        await until(playing, _HISTORY_LAG_SECONDS, interval=0.02)
        while server := playing():
            patch = states.shutdown_patch(server) if shuts_down else states.ready_patch(server)
            annotations = (patch["metadata"].get("annotations") or {}) | {ENDED: match}
            patch["metadata"] = patch["metadata"] | {"annotations": annotations}
            try:
                await self._client.patch(GAMESERVERS, server, patch)
            except ApiError:
                await asyncio.sleep(2 * _RETRY_SECONDS)
            else:
                return


async def _attempt(http: aiohttp.ClientSession, url: str, request: Json) -> tuple[str, Json | None]:
    try:
        async with http.post(f"{url}/gameserverallocation", data=orjson.dumps(request)) as reply:
            body = await reply.read()
    except TimeoutError:
        return "timed out", None
    except (aiohttp.ClientError, OSError):
        return "connection lost", None
    return str(reply.status), orjson.loads(body) if reply.status == 200 else None
