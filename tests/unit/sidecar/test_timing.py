"""How long the sidecar waits, on a virtual clock."""

import asyncio
from types import SimpleNamespace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.capacity_changes import UpdateCounter
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import state_of
from muster.kube import Cache, UnavailableError
from muster.service.runtime import running
from muster.sidecar.stores.cluster import ANSWER_SECONDS, ClusterStore
from muster.sidecar.stores.local import LocalStore
from tests.support.objects import rooms, server
from tests.unit.kube.scripted import HANG, ScriptedClient, now, sleep_until

pytestmark = pytest.mark.looptime(start=0, end=1000)


@pytest.fixture(autouse=True)
def _clocks_follow_the_loop(monkeypatch):
    for module in ("cluster", "store"):
        monkeypatch.setattr(f"muster.sidecar.stores.{module}.time", SimpleNamespace(time=now, monotonic=now))


@pytest.mark.parametrize("reply", [UnavailableError(503, "down"), HANG])
async def test_in_an_outage_only_the_first_call_waits(reply):
    client = ScriptedClient(*[reply] * 100)
    cache = Cache(client, GAMESERVERS)
    store = ClusterStore(client, cache, cache.remember(server("a", "Scheduled", counters=rooms(0))))
    async with running(store.run()):
        await store.change(changes.Allocate(now()))
        assert now() == ANSWER_SECONDS
        for _ in range(10):
            await asyncio.sleep(1)
            await store.change(UpdateCounter("rooms", diff=1))
            await store.change(changes.Allocate(now()))
        assert now() == ANSWER_SECONDS + 10


async def test_a_reservation_from_before_a_restart_ends_at_its_stored_time():
    store = LocalStore(None)
    store.stored = merged(store.stored, {"status": {"state": "Reserved", "reservedUntil": timestamp(60)}})
    await sleep_until(20)
    async with running(store.end_reservations()):
        await sleep_until(59.99)
        assert state_of(store.stored) == "Reserved"
        await sleep_until(60.01)
        assert state_of(store.stored) == "Ready"
