"""How an allocator makes sure of its caches without listing: at a takeover, and before it refuses a request."""

import asyncio
import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated, allocating_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from muster.allocator.errors import AllocationError, Code
from muster.service.runtime import running
from tests.support.allocators import allocator
from tests.support.clusters.links import faulty_link
from tests.support.deciders import deciding, following, leading
from tests.support.fleets import servers_of
from tests.support.servers import from_fleet, post


@pytest.mark.exclusive  # The proof is a write to a server of any namespace.
@pytest.mark.parametrize(("watch_recovers", "lists"), [(True, 0), (False, 1)])
async def test_a_successor_knows_an_id_that_its_watch_had_not_shown(
    api, sandbox, namespace, make_fleet, monkeypatch, watch_recovers, lists
):
    monkeypatch.setattr("muster.allocator.deciding.view._FEW_SERVERS", 0)
    if watch_recovers:
        monkeypatch.setattr("muster.allocator.deciding.view._PROOF_SECONDS", 60)
    # Packed would give the first, so only knowing the id gives the last.
    last = max(make_fleet(replicas=4), key=name_of)
    wanted = allocated(last, parse_request({"requestId": "one"}, namespace), time.time())
    async with following(sandbox, hears=False) as (client, view):
        api.patch(GAMESERVERS, namespace, name_of(last), allocating_patch(last, wanted))
        client.server_lists = 0
        if watch_recovers:
            asyncio.get_running_loop().call_later(0.5, client.hearing.set)
        async with leading(client, view, namespace) as allocate:
            assert await allocate(requestId="one") == name_of(last)
        assert client.server_lists == lists
    assert len(servers_of(api, namespace, "arena", "Allocated")) == 1


@pytest.mark.exclusive
def test_a_successor_does_not_list_a_large_cluster_because_the_api_server_is_slow(sandbox, namespace, make_fleet):
    make_fleet(replicas=101)
    with (
        faulty_link(sandbox.kubeconfig) as (relay, kubeconfig),
        allocator(sandbox, group=namespace) as leader,
        allocator(sandbox, f"--system-namespace={namespace}", kubeconfig=kubeconfig) as successor,
    ):
        relay.delay = 2
        leader.process.kill()
        assert post(successor.url, from_fleet(namespace, requestId="one"))[0] == 200
        relay.delay = 0
        assert "listing the servers again" not in successor.log()


async def test_a_successor_lists_if_etcd_may_have_been_restored(sandbox, make_fleet, monkeypatch):
    monkeypatch.setattr("muster.allocator.deciding.view._FEW_SERVERS", 0)
    make_fleet()
    async with following(sandbox, hears=True) as (client, view):
        client.server_lists, view.servers.may_be_ahead = 0, True
        await view.make_current()
        assert (client.server_lists, client.server_patches) == (1, 0)


async def test_refusals_on_a_busy_cluster_list_nothing(sandbox, namespace, make_fleet, monkeypatch):
    monkeypatch.setattr("muster.allocator.deciding.freshness._WATCH_LAG_SECONDS", 60)
    (server,) = make_fleet(replicas=1)
    async with deciding(sandbox, namespace, hears=True) as (client, allocate):

        async def keep_changing():
            while True:
                await client.patch(GAMESERVERS, server, {"metadata": {"annotations": {"at": str(time.time())}}})
                await asyncio.sleep(0.02)

        await allocate()
        client.server_lists = 0
        async with running(keep_changing()):
            for _ in range(5):
                with pytest.raises(AllocationError) as caught:
                    await allocate()
                assert caught.value.code == Code.RESOURCE_EXHAUSTED
        assert client.server_lists == 0
