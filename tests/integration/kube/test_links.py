"""The services' client on a link that goes silent, or is only slow."""

import asyncio
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of, version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES, NAMESPACES, SECRETS
from muster.kube import Cache, Client, Election, UnavailableError, load_config
from muster.kube.link import replace_silent_connections
from muster.sandbox.faults.relay import Relay
from muster.service.runtime import running
from tests.support.waiting import eventually_async


@asynccontextmanager
async def relayed(sandbox):
    """Its client never gives a call up by itself, so only noticing the silence can end one."""
    config = load_config(sandbox.kubeconfig)
    relay = Relay(config.server, config.tls)
    async with relay.listening():
        config = replace(config, connection=replace(config.connection, host=relay.url))
        async with Client(config, timeout=3600) as client, running(replace_silent_connections(client)):
            yield relay, client


async def test_silent_connections_are_replaced_and_the_watch_catches_up(api, sandbox, namespace, caplog):
    async with relayed(sandbox) as (relay, client):
        cache = Cache(client, SECRETS, namespace)
        async with running(cache.run()):
            await cache.synced.wait()
            await asyncio.gather(*(client.get(NAMESPACES, None, namespace) for _ in range(5)))
            relay.silence()
            api.create(SECRETS, namespace, {"metadata": {"name": "unseen"}})
            with pytest.raises(UnavailableError):
                await client.get(NAMESPACES, None, namespace)
            assert name_of(await client.get(NAMESPACES, None, namespace)) == namespace
            await eventually_async(lambda: cache.get((namespace, "unseen")))
    assert "have gone silent" in caplog.text


async def test_a_watch_that_alone_goes_blind_is_given_up_within_thirty_seconds(api, sandbox, namespace, monkeypatch):
    loop, config = asyncio.get_running_loop(), load_config(sandbox.kubeconfig)
    real_time, relay = loop.time, Relay(config.server, config.tls)
    version = version_of(api.get(NAMESPACES, None, namespace))
    api.create(SECRETS, namespace, {"metadata": {"name": "seen"}})
    async with (
        relay.listening(),
        Client(replace(config, connection=replace(config.connection, host=relay.url))) as client,
        aclosing(client.watch(SECRETS, version, namespace)) as events,
    ):
        await anext(events)
        relay.silence()
        # The clock jumps, and then all but stands still, so only what is due by then can happen.
        jumped_at = real_time()
        monkeypatch.setattr(loop, "time", lambda: jumped_at + 30 + (real_time() - jumped_at) / 10)
        with pytest.raises(UnavailableError):
            await asyncio.wait_for(anext(events), 0.5)


async def test_a_slow_api_server_costs_no_connection_and_no_leader(api, sandbox, namespace, caplog):
    terms = []

    async def lead():
        terms.append(None)
        await asyncio.Event().wait()

    async with relayed(sandbox) as (relay, client):
        first, second = (Election(client, namespace, "lead", seconds=3) for _ in range(2))
        async with running(first.run(lead)):
            await eventually_async(lambda: first.leading)
            async with running(second.run(lead)):
                relay.delay = 4
                await eventually_async(lambda: not first.leading)
                await eventually_async(lambda: first.leading)
                for _ in range(3):
                    await client.get(NAMESPACES, None, namespace)
                    assert (first.leading, second.leading) == (True, False)
                assert api.get(LEASES, namespace, "lead")["spec"]["leaseTransitions"] == len(terms) == 1
                relay.delay = 0
    assert "have gone silent" not in caplog.text
