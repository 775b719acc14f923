"""Measures the API server's CPU time for one patch of a GameServer, with one thing changed at a time."""

import asyncio
import copy
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from statistics import harmonic_mean, mean

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Container, GameServer, PodTemplate
from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import for_each
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure
from benchmarks.harness.policies import BINDINGS, RELOAD_SECONDS
from benchmarks.harness.requests import bare_change
from benchmarks.harness.usage import Usage, sandbox
from muster.kube import Client, load_config
from muster.kube.client import MERGE_PATCH

_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gameservers.agones.dev"
_RULES = "x-kubernetes-validations"
# The API server ends the watches of a changed CRD after 5 seconds, and the watchers then list again.
_SCHEMA_RELOAD_SECONDS = 8
# Each measurement needs enough writes to include some of the API server's garbage collections.
_PASSES = 10
_SHIPPED = "As shipped"
_WATCHERS = ("controller-1", "allocator-1", "nodes", "kube-controller-manager")


@dataclass(frozen=True)
class _Variant:
    fleet: Fleet
    during: Callable[[], AbstractAsyncContextManager[None]] = nullcontext
    params: dict[str, str] = field(default_factory=dict)


@asynccontextmanager
async def _without_policies(client: Client) -> AsyncIterator[None]:
    bindings = (await client.request("GET", BINDINGS))["items"]
    await client.request("DELETE", BINDINGS)
    await asyncio.sleep(RELOAD_SECONDS)
    yield
    for binding in bindings:
        await client.request("POST", BINDINGS, {"metadata": {"name": name_of(binding)}, "spec": binding["spec"]})
    await asyncio.sleep(RELOAD_SECONDS)


@asynccontextmanager
async def _without_pod_types(client: Client) -> AsyncIterator[None]:
    """Takes the Pod template's types, and the rules that look at them, out of the GameServer's schema."""
    shipped = (await client.request("GET", _CRD))["spec"]["versions"]
    untyped = copy.deepcopy(shipped)
    schema = untyped[0]["schema"]["openAPIV3Schema"]
    spec = schema["properties"]["spec"]["properties"]
    del schema[_RULES], spec["ports"]["items"][_RULES], spec["template"]["properties"]

    async def install(versions: list[Json]) -> None:
        await client.request("PATCH", _CRD, {"spec": {"versions": versions}}, content_type=MERGE_PATCH)
        await asyncio.sleep(_SCHEMA_RELOAD_SECONDS)

    await install(untyped)
    yield
    await install(shipped)


@asynccontextmanager
async def _without_watchers() -> AsyncIterator[None]:
    folder = sandbox()
    watchers = [(group, name) for group in (folder.services, folder.cluster) for name in group.names()]
    watchers = [(group, name) for group, name in watchers if name in _WATCHERS]
    for group, name in watchers:
        group.stop(name)
    yield
    for group, name in watchers:
        group.start(name)


async def _track_fields(client: Client, fleet: Fleet, clients: int) -> None:
    """A server-side apply turns `managedFields` on again."""

    async def apply(server: GameServer) -> None:
        intent = {"apiVersion": names.API_VERSION, "kind": "GameServer", "metadata": {"labels": {"tracked": "yes"}}}
        path, params = GAMESERVERS.path(*key_of(server)), {"fieldManager": "benchmark"}
        await client.request("PATCH", path, intent, params=params, content_type="application/apply-patch+yaml")

    await for_each(await fleet.servers(), apply, clients)


async def _cost(client: Client, variant: _Variant, clients: int) -> tuple[float, float]:
    """Return the writes per second, and the API server's CPU milliseconds per write."""

    async def write(server: GameServer) -> None:
        path = GAMESERVERS.path(*key_of(server))
        for _ in range(_PASSES):
            patch = bare_change(server)
            reply = await client.request("PATCH", path, patch, params=variant.params, content_type=MERGE_PATCH)
            server = {"metadata": reply["metadata"]}

    async with variant.during():
        usage = Usage()
        await usage.settle()
        servers = await variant.fleet.servers()
        before, began = usage.cpu_seconds(), time.perf_counter()
        await for_each(servers, write, clients)
        seconds, writes = time.perf_counter() - began, _PASSES * len(servers)
        await usage.settle()
        return writes / seconds, 1000 * usage.cpu_seconds_since(before)["kube-apiserver"] / writes


def _pod(variables: int) -> PodTemplate:
    game: Container = {"name": "game", "image": "example.com/arena:1"}
    if variables:
        game["env"] = [{"name": f"SETTING_{number}", "value": "v" * 40} for number in range(variables)]
    return {"spec": {"containers": [game]}}


async def measure(batch: int, clients: int, rounds: int) -> list[Figure]:
    async with Client(load_config(), "muster-benchmark") as client:
        usual, tracked = Fleet(client, batch), Fleet(client, batch, name="tracked")
        small = Fleet(client, batch, name="small", template=_pod(0), ports=[])
        large = Fleet(client, batch, name="large", template=_pod(50))
        await asyncio.gather(*(fleet.create() for fleet in (usual, tracked, small, large)))
        await Usage().settle()
        await _track_fields(client, tracked, clients)
        variants = {
            _SHIPPED: _Variant(usual),
            "With managedFields": _Variant(tracked),
            "No ports or resources": _Variant(small),
            "A 4 KiB Pod template": _Variant(large),
            "No strict decoding": _Variant(usual, params={"fieldValidation": "Ignore"}),
            # This is the control. Without noise, its ratio would be 1.
            "As shipped, again": _Variant(usual),
            "No admission policies": _Variant(usual, lambda: _without_policies(client)),
            "An untyped Pod template": _Variant(usual, lambda: _without_pod_types(client)),
            "An untyped 4 KiB Pod template": _Variant(large, lambda: _without_pod_types(client)),
            "No watchers": _Variant(usual, _without_watchers),
        }
        costs: dict[str, list[tuple[float, float]]] = {name: [] for name in variants}
        order = random.Random(0)
        for _ in range(rounds):
            for name in order.sample(list(variants), len(variants)):
                costs[name].append(await _cost(client, variants[name], clients))
        if not all(server["metadata"].get("managedFields") for server in await tracked.servers()):
            raise BenchmarkError("managedFields did not stay on")
    means = {
        name: (harmonic_mean([rate for rate, _ in each]), mean(cpu for _, cpu in each)) for name, each in costs.items()
    }
    usual_rate, usual_cpu = means.pop(_SHIPPED)
    return [
        *(Figure(f"{name}: CPU each", "ms", cpu, usual_cpu) for name, (_, cpu) in means.items()),
        *(Figure(f"{name}: writes", "per s", rate, usual_rate) for name, (rate, _) in means.items()),
    ]


BENCHMARK = Benchmark(
    summary="the API server's cost of a write, with one thing changed at a time",
    baseline=_SHIPPED,
    sandbox=("--nodes", "simulated", "--allocators", "1"),
    sizes={"batch": 200, "clients": 50, "rounds": 5},
    measure=measure,
)
