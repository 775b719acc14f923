"""Faults of the links that relays carry. A fault returns the effect that was seen, or an empty string."""

import asyncio
import secrets
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager

from chaos.faults.services import ServiceFaults
from chaos.faults.wiring import Wiring
from muster.kube import Client
from muster.sandbox.faults.patience import EFFECT_SECONDS, insisting, until
from muster.sandbox.faults.relay import Holdup, Relay

SLOW_SECONDS = 4

_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gameservers.agones.dev"
_DROPS_PER_RELAY = 6
_ARRIVAL_SECONDS = 5


class LinkFaults:
    def __init__(self, client: Client, wiring: Wiring, services: ServiceFaults, held_up: set[object]) -> None:
        """`held_up` has an entry for as long as a fault may hold a request back."""
        self._client = client
        self._wiring = wiring
        self._services = services
        self._held_up = held_up

    async def drop_replies(self, relays: Sequence[Relay], linger: float) -> str:
        def dropped() -> int:
            return sum(relay.dropped for relay in relays)

        before = dropped()
        with ExitStack() as stack:
            for relay in relays:
                stack.enter_context(relay.dropping(_DROPS_PER_RELAY))
            await until(lambda: dropped() > before, EFFECT_SECONDS)
            await asyncio.sleep(linger)
        return f"{dropped() - before} replies to stored writes were lost" if dropped() > before else ""

    async def expire_watch(self, relays: Sequence[Relay], linger: float) -> str:
        """Watches are served from the API server's memory, which compacting etcd leaves alone.

        A change to the CRD, as in an upgrade, does discard it. A watch that had fallen behind then cannot resume.
        """

        def expired() -> int:
            return sum(relay.expired for relay in relays)

        note = f"A game server ({secrets.token_hex(4)})."
        patch = [{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": note}]
        with ExitStack() as stack:
            for relay in relays:
                stack.enter_context(relay.holding_watches())
            await asyncio.sleep(linger)
            await insisting(
                lambda: self._client.request("PATCH", _CRD, patch, content_type="application/json-patch+json")
            )
            await asyncio.sleep(1)
            before = expired()
        return "the API server answered 410" if await until(lambda: expired() > before, EFFECT_SECONDS) else ""

    async def slow(self, relays: Sequence[Relay], linger: float) -> str:
        before = sum(relay.delayed for relay in relays)
        with self._holding_up():
            for delay, seconds in ((SLOW_SECONDS, 2 * SLOW_SECONDS + linger), (0, SLOW_SECONDS)):
                for relay in relays:
                    relay.delay = delay
                await asyncio.sleep(seconds)
        delayed = sum(relay.delayed for relay in relays) - before
        return f"{delayed} calls took {SLOW_SECONDS} s more" if delayed else ""

    async def silence(self, relays: Sequence[Relay], _linger: float) -> str:
        def silent() -> int:
            return sum(relay.silent_connections for relay in relays)

        for relay in relays:
            relay.silence()
        before = silent()
        with self._holding_up():
            await until(lambda: not silent(), EFFECT_SECONDS)
        return f"{before - silent()} silent connections were given up" if silent() < before else ""

    async def throttle(self, relays: Sequence[Relay], linger: float) -> str:
        def throttled() -> int:
            return sum(relay.throttled for relay in relays)

        before = throttled()
        for relay in relays:
            relay.is_throttling = True
        await until(lambda: throttled() > before, EFFECT_SECONDS)
        await asyncio.sleep(linger)
        for relay in relays:
            relay.is_throttling = False
        return f"{throttled() - before} writes got a 429" if throttled() > before else ""

    async def delay_writes(self, service: str, linger: float) -> str:
        if not (leader := await self._services.leader(service)):
            return ""
        with self._holding_up():
            with self._wiring.to_api[leader].holding_writes() as holdup:
                await until(lambda: holdup.writes, EFFECT_SECONDS)
                await asyncio.sleep(SLOW_SECONDS + linger)
            return await _arrivals(holdup)

    async def outlive_leader(self, service: str, linger: float) -> str:
        """The leader dies with writes on their way, and they arrive when its successor is at work."""
        if not (leader := await self._services.leader(service)):
            return ""
        async with AsyncExitStack() as dead:
            dead.enter_context(self._holding_up())
            with self._wiring.to_api[leader].holding_writes() as holdup:
                await until(lambda: holdup.writes, EFFECT_SECONDS)
                await asyncio.sleep(linger / 2)
                await dead.enter_async_context(self._services.killed(leader))
                successor = await self._services.leader(service, other_than=leader)
                await asyncio.sleep(linger)
            arrivals = await _arrivals(holdup)
        return successor and arrivals and f"{successor} took the Lease, and then {arrivals}"

    async def partition_leader(self, service: str, linger: float) -> str:
        """The leader keeps running, and still hears its callers and its peers."""
        if not (leader := await self._services.leader(service)):
            return ""
        with self._holding_up():
            with self._wiring.to_api[leader].partitioned() as holdup:
                successor = await self._services.leader(service, other_than=leader)
                await asyncio.sleep(linger)
            arrivals = await _arrivals(holdup)
        return successor and f"{successor} took the Lease from {leader}, and then {arrivals or 'no write arrived'}"

    @contextmanager
    def _holding_up(self) -> Iterator[None]:
        self._held_up.add(token := object())
        try:
            yield
        finally:
            self._held_up.discard(token)


async def _arrivals(holdup: Holdup) -> str:
    await until(lambda: holdup.answered >= holdup.writes, _ARRIVAL_SECONDS)
    return f"{holdup.answered} held writes arrived, and {holdup.stored} were stored" if holdup.answered else ""
