"""What counts as a ping, and from when its absence counts."""

import asyncio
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
