"""A caller that retries with its request id until it has a server."""

import asyncio
import math
import random
import time
from collections.abc import Callable

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from chaos.audit.evidence import Evidence
from chaos.load.doors import NO_SERVER, Door
from muster.sandbox.faults.patience import until

LONG_MATCH_SECONDS = 5

_RETRY_SECONDS = 0.25


class Matchmaker:
    def __init__(self, evidence: Evidence, is_held_up: Callable[[], bool]) -> None:
        self._evidence = evidence
        self._is_held_up = is_held_up

    async def allocate(self, door: Door, namespace: str, spec: Json, rng: random.Random) -> tuple[str, bool]:
        """Return the server's name, and whether an earlier attempt may still be on its way."""
        evidence, request, in_doubt, replica = self._evidence, spec["requestId"], False, rng.randrange(1000)
        evidence.unanswered.add(request)
        evidence.asked_at[request] = time.monotonic()
        while True:
            outcome, answer = await door.attempt(namespace, spec, replica)
            evidence.attempts[outcome] = evidence.attempts.get(outcome, 0) + 1
            if answer:
                evidence.answers[request] = answer
                evidence.answers_by_door[door.name] += 1
                evidence.unanswered.remove(request)
                return answer.server, in_doubt
            in_doubt |= outcome != NO_SERVER
            replica += 1
            await asyncio.sleep(rng.uniform(0, 2 * _RETRY_SECONDS))

    async def outlast_attempts(self) -> None:
        """Wait until nothing can still hold an earlier attempt, since an id is remembered only during its match."""
        await until(lambda: not self._is_held_up(), math.inf)
        await asyncio.sleep(LONG_MATCH_SECONDS)
