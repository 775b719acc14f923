"""What counts as a ping, and from when its absence counts."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import state_of
from muster.service.runtime import running
from muster.sidecar.doors.rest import rest_app
from muster.sidecar.health import Health
from muster.sidecar.stores.local import LocalStore


@pytest.mark.parametrize("chunked", [None, True])
@pytest.mark.parametrize(("body", "count"), [(b"", 1), (b"\r\n", 1), (b"{}", 1), (b"{} {}\n{}", 3)])
async def test_a_health_call_that_succeeds_has_pinged(body, count, chunked):
    pings = []
    app = rest_app({}, LocalStore(None), SimpleNamespace(ping=lambda: pings.append(True)))
    async with TestClient(TestServer(app)) as client:
        reply = await client.post("/health", data=body, chunked=chunked)
    assert (reply.status, len(pings)) == (200, count)


@pytest.mark.parametrize(
    ("waiting", "serving", "probed", "state"),
    [(60, 0, True, "Ready"), (0, 60, False, "Ready"), (0, 60, True, "Unhealthy")],
)
async def test_silence_counts_only_once_the_game_can_ping_and_is_probed(monkeypatch, waiting, serving, probed, state):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("muster.sidecar.health.time", clock)
    health, store = Health(), LocalStore(None)
    store.stored = merged(store.stored, {"spec": {"health": {"failureThreshold": 1}}})
    clock.now += waiting
    async with running(health.check(store)), TestClient(TestServer(health.app())) as kubelet:
        await asyncio.sleep(0)
        clock.now += serving
        await kubelet.get("/gshealthz" if probed else "/healthz")
        assert state_of(store.stored) == state


@asynccontextmanager
async def checking(monkeypatch, state, **settings):
    """A probed check, on a clock that moves only when the test says so."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, wake=asyncio.Event(), pause=0)

    async def sleep(seconds):
        clock.pause = seconds
        await clock.wake.wait()

    async def run_for(seconds):
        until = clock.now + seconds
        while clock.now < until:
            clock.now += clock.pause
            clock.wake.set()
            clock.wake.clear()
            await asyncio.sleep(0)
        return state_of(store.stored)

    monkeypatch.setattr("muster.sidecar.health.time", clock)
    monkeypatch.setattr("muster.sidecar.health.asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    health, store = Health(), LocalStore(None)
    store.stored = merged(store.stored, {"spec": {"health": settings}, "status": {"state": state}})
    async with running(health.check(store)), TestClient(TestServer(health.app())) as kubelet:
        await kubelet.get("/gshealthz")
        yield health, clock, run_for


async def test_the_time_that_the_sidecar_was_frozen_is_no_silence(monkeypatch):
    async with checking(monkeypatch, "Allocated", failureThreshold=1) as (health, clock, run_for):
        for _ in range(8):
            health.ping()
            clock.now += 600
            await run_for(1)
        assert await run_for(1) == "Allocated"
        assert await run_for(10) == "Unhealthy"


@pytest.mark.parametrize(
    ("state", "pings", "lasts", "ends_by"),
    [
        ("Allocated", False, 150, 170),
        ("Reserved", False, 150, 170),
        ("Allocated", True, 15, 20),
        ("Ready", False, 15, 20),
    ],
)
async def test_a_match_has_time_to_reconnect_to_a_restarted_sidecar(monkeypatch, state, pings, lasts, ends_by):
    async with checking(monkeypatch, state) as (health, _, run_for):
        if pings:
            health.ping()
        assert await run_for(lasts) == state
        assert await run_for(ends_by - lasts) == "Unhealthy"
