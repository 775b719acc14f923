"""Patches of the shape that Agones 1.60's sidecar sends, with its rights.

They are the difference from a typed copy of the server, so they replace nulls that we never stored, and add to lists
that must already exist.
"""

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from muster.kube import Client, load_config
from tests.support.waiting import eventually

LATER = "2100-01-01T00:00:00Z"


async def test_a_whole_life_under_our_controller(server, pod_kubeconfig):
    server.patch({"status": {"future": 1, "players": {"count": 0, "capacity": 3}}})
    async with Client(load_config(pod_kubeconfig(server.name))) as client:

        async def send(*operations):
            version = ("test", "/metadata/resourceVersion", server.get()["metadata"]["resourceVersion"])
            body = [dict(zip(("op", "path", "value"), each, strict=False)) for each in (version, *operations)]
            path = GAMESERVERS.path(server.namespace, server.name)
            return await client.request("PATCH", path, body, content_type="application/json-patch+json")

        def state(name):
            return "replace", "/status/state", name

        await send(state("RequestReady"))
        eventually(lambda: server.state() == "Ready")
        reserved = await send(state("Reserved"), ("replace", "/status/reservedUntil", LATER))
        assert reserved["status"]["reservedUntil"] == LATER
        await send(state("RequestReady"), ("replace", "/status/reservedUntil", None))
        eventually(lambda: server.state() == "Ready")

        await send(("add", "/metadata/annotations/agones.dev~1last-allocated", LATER), state("Allocated"))
        await send(("add", "/metadata/labels", {"agones.dev/sdk-map": "dust"}))
        await send(("replace", "/status/counters/rooms/count", 2))
        await send(("add", "/status/lists/players/values/0", "a"), ("add", "/status/lists/players/values/1", "b"))
        await send(("remove", "/status/lists/players/values/0"))
        await send(("replace", "/status/players/ids", ["p"]), ("replace", "/status/players/count", 1))
        assert (server.state(), server.label("map"), server.rooms(), server.players()) == (
            "Allocated",
            "dust",
            2,
            ["b"],
        )

        ended = await send(state("Shutdown"))
    assert (ended["status"]["future"], ended["status"]["players"]["ids"]) == (1, ["p"])
    eventually(lambda: dig(server.get(), "metadata", "deletionTimestamp"))
