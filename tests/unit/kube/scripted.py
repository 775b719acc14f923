"""A client that gives the replies that a test lists, in order. It stores nothing and knows no rule of Kubernetes.

Whatever depends on how a real API server answers is tested in tests/integration/kube.
"""

import asyncio
import copy
from dataclasses import dataclass

from muster.kube import Client

ACCEPT = "accept"
"""The reply is the body that was sent."""
HANG = "hang"
"""No reply ever comes. This is also what follows the last reply."""


@dataclass
class Late:
    seconds: float
    reply: object


@dataclass
class Call:
    at: float
    method: str
    sent: object
    """A request's body, or the version that a watch starts from."""


def now():
    return round(asyncio.get_running_loop().time(), 4)


async def sleep_until(moment):
    await asyncio.sleep(moment - now())


class ScriptedClient(Client):
    """A reply is a document, an error to raise, ACCEPT, HANG or Late. A watch's reply is a list of those as events."""

    def __init__(self, *replies):
        self.calls = []
        self._replies = iter(replies)

    def timeline(self):
        return [(call.at, call.method) for call in self.calls]

    async def request(self, method, _path, body=None, **_options):
        self.calls.append(Call(now(), method, body))
        return await _deliver(next(self._replies, HANG), body)

    async def watch(self, _resource, version, _namespace=None, **_params):
        self.calls.append(Call(now(), "WATCH", version))
        for event in next(self._replies, [HANG]):
            yield await _deliver(event)


async def _deliver(reply, sent=None):
    if isinstance(reply, Late):
        await asyncio.sleep(reply.seconds)
        reply = reply.reply
    if reply == HANG:
        await asyncio.Event().wait()
    if isinstance(reply, Exception):
        raise reply
    return copy.deepcopy(sent if reply == ACCEPT else reply)
