"""Private. What draining and compacting share: closing nodes, reading what is on them, and shutting servers down."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..._kube.client import Client, in_parallel, retry_conflicts
from ..._rules import names
from ..._rules.errors import MusterError
from ..._rules.kube.api_errors import NotInstalledError
from ..._rules.kube.objects import Json, Key, dig, key_of, name_of
from ..._rules.kube.resources import FLEETS, GAMESERVERS, NODES, PODS
from ..._rules.kube.shapes import GameServer, Node, Pod
from ..._rules.nodes.cordons import cordon_summary
from ..._rules.nodes.draining import FleetView, Floor, Step, fleet_of, is_ready, plan_step
from ..results import Diff, titled_diff
from ..servers.shutdown import Retirement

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


def no_such_node(name: str) -> MusterError:
    return MusterError(f"There is no node named {name!r}. Give the name that `kubectl get nodes` shows.")


def occupants(client: Client, node: Node) -> Occupants:
    labels = f"{names.ROLE_LABEL}=gameserver"
    pods = client.list(PODS, None, labels=labels, fields=f"spec.nodeName={name_of(node)}")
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
    step = plan_step(servers, fleet_views(retirement.client, map(fleet_of, filter(is_ready, servers))), floor)
    return step, retirement.retire(step.retire)
