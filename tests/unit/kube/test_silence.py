"""How soon silent connections are replaced, on a virtual clock."""

import asyncio

import pytest

from muster.kube import Client
from muster.kube.link import replace_silent_connections
from muster.service.runtime import running
from tests.unit.kube.scripted import now, sleep_until

pytestmark = pytest.mark.looptime(start=0, end=1000)

ROUND_TRIP = 0.05


class ForgottenClient(Client):
    """A connection that was opened before `silent_at` carries nothing after it."""

    def __init__(self, silent_at):
        self.silent_at, self.opened_at, self.reconnected_at = silent_at, now(), []

    def with_own_connections(self):
        return ForgottenClient(self.silent_at)

    async def __aexit__(self, *_):
        pass

    async def reconnect(self):
        self.reconnected_at.append(now())

    async def request(self, *_arguments, **_options):
        await asyncio.sleep(ROUND_TRIP)
        if self.opened_at < self.silent_at <= now():
            await asyncio.Event().wait()
        return {}


@pytest.mark.parametrize("silent_at", [10 + step / 10 for step in range(12)])
async def test_new_connections_are_opened_within_five_seconds(silent_at):
    client = ForgottenClient(silent_at)
    async with running(replace_silent_connections(client)):
        await sleep_until(60)
    (reconnected_at,) = client.reconnected_at
    assert 0 < reconnected_at - silent_at <= 5
