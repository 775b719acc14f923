"""Breaks one object or one namespace. Each is a block, after which the cause is gone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Unstructured
from muster.kube import Client, ConflictError, NotFoundError
from muster.sandbox.faults.patience import insisting
from muster.sandbox.ports import LOOPBACK

_DEPTH = 1000
_WEBHOOKS: Resource[Unstructured] = Resource(
    "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"
)
_HANGING_WRITES = [
    {"apiGroups": ["agones.dev"], "apiVersions": ["v1"], "resources": ["gameservers"], "operations": ["UPDATE"]},
    {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]},
]


@asynccontextmanager
async def poisoned(client: Client, server: GameServer) -> AsyncIterator[None]:
    """The server's status has a field that is nested too deeply for most JSON libraries."""

    async def set_field(value: object) -> None:
        with suppress(NotFoundError):
            await client.patch(GAMESERVERS, server, {"status": {"deep": value}})

    await insisting(lambda: set_field(orjson.Fragment(b'{"a":' * _DEPTH + b"1" + b"}" * _DEPTH)))
    yield
    await insisting(lambda: set_field(None))


@asynccontextmanager
async def stuck(client: Client, namespace: str) -> AsyncIterator[list[asyncio.StreamWriter]]:
    """A webhook hangs for the namespace's servers and new Pods. The block gets the calls that it has taken."""
    calls: list[asyncio.StreamWriter] = []
    listener = await asyncio.start_server(lambda _, call: calls.append(call), LOOPBACK, 0, backlog=512)
    webhook = {
        "name": "hangs.example.com",
        "clientConfig": {"url": f"https://{LOOPBACK}:{listener.sockets[0].getsockname()[1]}"},
        "rules": _HANGING_WRITES,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "timeoutSeconds": 30,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }

    # A call whose reply was lost is made again, and then finds its work done.
    async def create() -> None:
        with suppress(ConflictError):
            await client.request("POST", _WEBHOOKS.path(), {"metadata": {"name": namespace}, "webhooks": [webhook]})

    async def delete() -> None:
        with suppress(NotFoundError):
            await client.request("DELETE", _WEBHOOKS.path(name=namespace))

    try:
        await insisting(create)
        yield calls
        await insisting(delete)
    finally:
        listener.close()
        for call in calls:
            call.close()
