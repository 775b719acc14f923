"""The sidecar on a link that goes silent, or is only slow."""

import asyncio
import threading
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

import aiohttp
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    GAMESERVERS,
    NAMESPACES,
    SECRETS,
)
from muster.kube import UnavailableError, load_config
from muster.kube.link import RepeatingClient
from muster.sandbox.faults.relay import Relay
from tests.support.clusters.relay import HANG_UP, at_write
from tests.support.games.sidecar import SIDECAR
from tests.support.waiting import eventually


@asynccontextmanager
async def relayed(sandbox, namespace):
    """The client has several idle connections, and never gives a call up by itself."""
    config = load_config(sandbox.kubeconfig)
    relay = Relay(config.server, config.tls)
    async with relay.listening():
        config = replace(config, connection=replace(config.connection, host=relay.url))
        async with RepeatingClient(config, timeout=3600) as client, asyncio.timeout(30):
            await asyncio.gather(*(client.get(NAMESPACES, None, namespace) for _ in range(3)))
            yield relay, client


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_write_that_meets_silence_is_repeated_and_counts_once(start_sidecar, server, is_stored):
    def keep_silent(call):
        if is_stored:
            call.forward()
        ended.wait()
        return HANG_UP

    ended = threading.Event()
    sidecar = start_sidecar(server, intercept=at_write(GAMESERVERS, keep_silent), command=SIDECAR)
    try:
        sidecar.ok("PATCH", "/v1beta1/counters/rooms", {"countDiff": 1})
        sidecar.label("after", "silence")
        eventually(lambda: server.label("after"))
    finally:
        ended.set()
    assert server.rooms() == 1
    assert "have gone silent" in sidecar.log.read_text()
    assert "cannot write the GameServer yet: no answer" not in sidecar.log.read_text()


async def test_one_late_call_replaces_every_silent_connection(sandbox, namespace, monkeypatch):
    async with relayed(sandbox, namespace) as (relay, client):
        relay.silence()
        monkeypatch.setattr("muster.kube.link.SILENT_SECONDS", 0.1)
        await client.get(NAMESPACES, None, namespace)
        monkeypatch.setattr("muster.kube.link.SILENT_SECONDS", 3600)
        await asyncio.gather(*(client.get(NAMESPACES, None, namespace) for _ in range(3)))


async def test_a_blind_watch_replaces_the_idle_connections_too(api, sandbox, namespace, monkeypatch):
    monkeypatch.setattr("muster.kube.link.SILENT_SECONDS", 3600)
    monkeypatch.setattr("muster.kube.client._WATCH_TIMEOUT", aiohttp.ClientTimeout(sock_read=0.3))
    version = version_of(api.get(NAMESPACES, None, namespace))
    async with relayed(sandbox, namespace) as (relay, client):
        relay.silence()
        async with aclosing(client.watch(SECRETS, version, namespace)) as events:
            with pytest.raises(UnavailableError):
                await anext(events)
        assert await client.list(SECRETS, namespace) == []


async def test_a_slow_api_server_gets_one_repeat_and_costs_no_connection(sandbox, namespace, monkeypatch, caplog):
    async with relayed(sandbox, namespace) as (relay, client):
        monkeypatch.setattr("muster.kube.link.SILENT_SECONDS", 0.3)
        monkeypatch.setattr("muster.kube.link.PROBE_SECONDS", 10)  # A busy API server may answer the repeat first.
        relay.delay = 0.7
        for _ in range(3):
            await client.get(NAMESPACES, None, namespace)
        assert relay.delayed == 4
    assert "have gone silent" not in caplog.text
