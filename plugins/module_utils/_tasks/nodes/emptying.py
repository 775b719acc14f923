"""Private. What draining and compacting share: closing nodes, seeing what is on them, and retiring by a floor."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..._kube.client import Client, in_parallel, retry_conflicts
from ..._kube.errors import ModuleError, NotInstalledError
from ..._rules import names
from ..._rules.kube.objects import Json, Key, dig, key_of, name_of
from ..._rules.kube.resources import FLEETS, GAMESERVERS, NODES, PODS
from ..._rules.kube.shapes import GameServer, Node, Pod
from ..._rules.nodes.cordons import cordon_summary
from ..._rules.nodes.draining import FleetView, Floor, Step, fleet_of, is_ready, plan_step
from ..servers.shutdown import Retirement

EVACUATION_OPTIONS: Json = {
    "min_ready": {"type": "str", "default": "75%"},
    # Only so that module_defaults for the whole group may set it.
    "namespace": {"type": "str"},
}


@dataclass(frozen=True)
class Occupants:
    pods: list[Pod]
    """They, and not the servers, tell what is on a node: a Pod is bound before its server says so, and outlives it."""
    servers: list[GameServer]


class NodeEditor:
    """Remembers each node as first and last seen, so that a write whose reply was lost still counts."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._before: dict[str, Json] = {}
        self._after: dict[str, Json] = {}

    def edit(self, name: str, decide: Callable[[Json], Json | None]) -> Json | None:
        """Returns the node as it then is, or None if there is no such node."""

        def attempt() -> Json | None:
            if (node := self._client.get(NODES, None, name)) is None:
                return None
            if patch := decide(node):
                self._before.setdefault(name, cordon_summary(node))
                node = self._client.patch(NODES, None, name, patch)
            self._after[name] = cordon_summary(node)
            return node

        return retry_conflicts(attempt)

    @property
    def diff(self) -> list[Json]:
        return [
            {"before": before, "after": after, "before_header": f"Node {name}", "after_header": f"Node {name}"}
            for name, before in self._before.items()
            if (after := self._after.get(name, before)) != before
        ]


def no_such_node(name: str) -> ModuleError:
    return ModuleError(f"There is no node named {name!r}. Give the name that `kubectl get nodes` shows.")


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


def retire_step(retirement: Retirement, servers: list[GameServer], floor: Floor) -> tuple[Step, list[Json]]:
    """Retires the idle servers that the floor allows. Also returns those that an allocation took first."""
    step = plan_step(servers, fleet_views(retirement.client, map(fleet_of, filter(is_ready, servers))), floor)
    return step, retirement.retire(step.retire)
