"""Private. What draining and compacting share: closing nodes, reading what is on them, and shutting servers down."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from ..._kube.client import Client, in_parallel, retry_conflicts
from ..._kube.missing import describe_missing
from ..._rules import names
from ..._rules.allocation.choosing.offers import pod_fits_node
from ..._rules.errors import MusterError
from ..._rules.kube.api_errors import ForbiddenError, NotInstalledError
from ..._rules.kube.nodes import is_cordoned, is_healthy
from ..._rules.kube.objects import Json, Key, dig, key_of, name_of
from ..._rules.kube.resources import FLEETS, GAMESERVERS, NODES, PODS
from ..._rules.kube.shapes import GameServer, Node, Pod
from ..._rules.nodes.cordons import cordon_summary
from ..._rules.nodes.draining import FleetView, Floor, Step, fleet_of, is_ready, plan_step
from ..._rules.nodes.fitness import NodeProblem, node_problem
from ..._rules.servers.states import node_of
from ..results import Diff, titled_diff
from ..servers.shutdown import Retirement

_GAME_PODS = f"{names.ROLE_LABEL}=gameserver"
_MAX_SINGLE_READS = 20

EVACUATION_OPTIONS: Json = {
    "min_ready": {"type": "str", "default": "75%"},
    # The modules ignore this option. It lets module_defaults set a namespace for the whole group.
    "namespace": {"type": "str"},
}


@dataclass(frozen=True)
class Occupants:
    pods: list[Pod]
    """These show what is on the node. A Pod is there before its GameServer names the node, and stays longer."""
    servers: list[GameServer]


class NodeEditor:
    """Remembers each node as first and last seen, so that a write whose reply was lost still counts."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._before: dict[str, dict[str, object]] = {}
        self._after: dict[str, dict[str, object]] = {}

    def edit(self, name: str, decide: Callable[[Node], Json | None]) -> Node | None:
        """Returns the node as it then is, or None if there is no such node."""

        def attempt() -> Node | None:
            if (node := self._client.get(NODES, None, name)) is None:
                return None
            if patch := decide(node):
                self._before.setdefault(name, cordon_summary(node))
                node = self._client.patch(NODES, None, name, patch)
            self._after[name] = cordon_summary(node)
            return node

        return retry_conflicts(attempt)

    @property
    def diff(self) -> list[Diff]:
        return [
            titled_diff(f"Node {name}", before, after)
            for name, before in self._before.items()
            if (after := self._after.get(name, before)) != before
        ]


def no_such_node(client: Client, name: str) -> MusterError:
    return MusterError(f"{describe_missing(client, NODES, None, name)} Give the name that `kubectl get nodes` shows.")


def occupants(client: Client, node: Node) -> Occupants:
    pods = client.list(PODS, None, labels=_GAME_PODS, fields=f"spec.nodeName={name_of(node)}")
    try:
        servers = in_parallel(lambda pod: client.get(GAMESERVERS, *key_of(pod)), pods)
    except NotInstalledError:
        servers = []
    return Occupants(pods, [server for server in servers if server])


def fleet_views(client: Client, keys: Iterable[Key | None]) -> dict[Key, FleetView]:
    def view(namespace: str, name: str) -> FleetView:
        replicas = dig(client.get(FLEETS, namespace, name), "spec", "replicas") or 0
        return FleetView(replicas, client.list(GAMESERVERS, namespace, labels=f"{names.FLEET_LABEL}={name}"))

    return {key: view(*key) for key in set(keys) if key}


def retire_step(retirement: Retirement, servers: list[GameServer], floor: Floor) -> tuple[Step, list[GameServer]]:
    """Shuts down as many idle servers as `min_ready` allows. Also returns those that an allocation took first."""
    client = retirement.client
    fleets = fleet_views(client, map(fleet_of, filter(is_ready, servers)))
    members = [server for fleet in fleets.values() for server in fleet.servers] if floor.amount else []
    stranded = _stranded(client, list(filter(is_ready, members)), set(map(node_of, servers)))
    step = plan_step(servers, fleets, floor, stranded)
    return step, retirement.retire(step.retire)


def _stranded(client: Client, servers: list[GameServer], emptied: set[str]) -> set[Key]:
    """The servers whose nodes may get no new match. A node that the user may not read is taken to be fit."""
    nodes = _readable_nodes(client, set(filter(None, map(node_of, servers))))
    # Agones hands out the servers of a cordoned node, so a cordon must not let a drain retire them all at once.
    for name in emptied:
        if (node := nodes.get(name)) and is_cordoned(node) and is_healthy(node):
            del nodes[name]
    problems = {key_of(each): node_problem(each, nodes[node_of(each)]) for each in servers if node_of(each) in nodes}
    tainted = {key_of(each): each for each in servers if problems.get(key_of(each)) is NodeProblem.TAINTED}
    for namespace in {namespace for namespace, _name in tainted}:
        for pod in client.list(PODS, namespace, labels=_GAME_PODS):
            if (server := tainted.get(key_of(pod))) and pod_fits_node(server, pod, nodes[node_of(server)]):
                del problems[key_of(pod)]
    return {key for key, problem in problems.items() if problem}


def _readable_nodes(client: Client, wanted: set[str]) -> dict[str, Node | None]:
    """None stands for a node that is gone. A drain does not need the right to list nodes."""
    if len(wanted) > _MAX_SINGLE_READS:
        with suppress(ForbiddenError):
            listed = {name_of(node): node for node in client.list(NODES, None)}
            return {name: listed.get(name) for name in wanted}
    nodes: dict[str, Node | None] = {}

    def read(name: str) -> None:
        with suppress(ForbiddenError):
            nodes[name] = client.get(NODES, None, name)

    in_parallel(read, wanted)
    return nodes
