"""Private. The allocation module's return values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from ..._rules.allocation.request import Request
from ..._rules.allocation.result import AllocationResult, allocation_result
from ..._rules.kube.objects import dig, key_of
from ..._rules.kube.shapes import Address, CounterOrList, GameServer, StatusPort
from ..._rules.servers import states
from .direct import Grant
from .through_api import ApiAllocator


class Server(TypedDict):
    name: str
    namespace: str | None
    source: str
    address: str
    port: int | None
    ports: list[StatusPort]
    addresses: list[Address]
    node_name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    counters: dict[str, CounterOrList]
    lists: dict[str, CounterOrList]


class Change(TypedDict):
    """One entry of Ansible's diff."""

    before: dict[str, object]
    after: dict[str, object]
    after_header: str


class Report(TypedDict, total=False):
    changed: bool
    diff: list[Change]
    gameserver: Server
    gameservers: list[Server]
    request_id: str


def report_grants(grants: Sequence[Grant], request: Request) -> Report:
    servers = [_stored(grant.server) for grant in grants]
    diff = [
        _change(_diffed(states.state_of(grant.before), _stored(grant.before)), server)
        for grant, server in zip(grants, servers, strict=True)
        if grant.before
    ]
    report = _report(servers, diff)
    report["request_id"] = request.request_id
    return report


def report_answers(allocator: ApiAllocator, request: Request) -> Report:
    # Across clusters, the policy that was used decides the namespace.
    namespace = None if request.policy_selector else request.namespace
    servers = [_described(answer.result, namespace) for answer in allocator.answers]
    diff = [_change({}, server) for server, answer in zip(servers, allocator.answers, strict=True) if answer.is_new]
    report = _report(servers, diff)
    report["changed"] |= allocator.unforeseeable
    if allocator.is_muster:
        report["request_id"] = request.request_id
    return report


def _report(servers: list[Server], diff: list[Change]) -> Report:
    report = Report(changed=bool(diff), diff=diff, gameservers=servers)
    if servers:
        report["gameserver"] = servers[0]
    return report


def _stored(server: GameServer) -> Server:
    return _described(allocation_result(server), key_of(server)[0])


def _described(result: AllocationResult, namespace: str | None) -> Server:
    """Agones leaves empty fields out of its result, so each needs a default."""
    ports = result.get("ports") or []
    return Server(
        name=result["gameServerName"],
        namespace=namespace,
        source=result.get("source") or "",
        address=result.get("address") or "",
        port=ports[0]["port"] if ports else None,
        ports=ports,
        addresses=result.get("addresses") or [],
        node_name=result.get("nodeName") or "",
        labels=dig(result, "metadata", "labels") or {},
        annotations=dig(result, "metadata", "annotations") or {},
        counters=result.get("counters") or {},
        lists=result.get("lists") or {},
    )


def _change(before: dict[str, object], server: Server) -> Change:
    return Change(before=before, after=_diffed(states.ALLOCATED, server), after_header=server["name"])


def _diffed(state: str, server: Server) -> dict[str, object]:
    """The parts of a server that an allocation can change."""
    return {"state": state} | {key: server.get(key) for key in ("labels", "annotations", "counters", "lists")}
