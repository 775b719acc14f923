"""Which nodes can be emptied, because their idle servers fit on nodes that run game servers anyway."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .. import names
from ..kube.nodes import is_closing, is_healthy
from ..kube.objects import Key, annotations_of, controller_of, dig, is_deleting, key_of, name_of
from ..kube.shapes import GameServer, Node, Pod, PodSpec
from ..servers import states
from ..servers.ports import host_ports
from .cordons import is_tainted
from .draining import comes_back, fleet_of, is_idle
from .placement import admits, amounts, depends_on_more, host_ports_of, requests_of

_KEEP_ANNOTATION = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


@dataclass(frozen=True)
class Compaction:
    empty: dict[str, list[GameServer]]
    """By node, the servers to retire."""
    kept: dict[str, str]
    """For each other node with game servers, why it stays."""


@dataclass
class _Host:
    node: Node
    free: Counter[str]
    ports: set[int] = field(default_factory=set)
    games: list[tuple[GameServer, PodSpec]] = field(default_factory=list)
    """Each server that is not leaving, with its Pod's spec."""
    others: list[Pod] = field(default_factory=list)
    arrivals: int = 0


def plan_compaction(
    nodes: Sequence[Node], pods: Iterable[Pod], servers: Iterable[GameServer], limit: int | None
) -> Compaction:
    """Takes the emptiest nodes first, and fills the fullest. Nodes that must stay are filled before any other."""
    hosts = [host for host in _hosts(nodes, pods, servers) if host.games]
    kept = {name_of(host.node): reason for host in hosts if (reason := _obstacle(host))}
    hosts.sort(key=lambda host: (name_of(host.node) not in kept, -len(host.games), name_of(host.node)))
    targets = [host for host in hosts if _is_open(host.node)]
    empty: dict[str, list[GameServer]] = {}
    for host in reversed(hosts):
        name = name_of(host.node)
        if name in kept:
            continue
        others = [target for target in targets if target is not host]
        if host.arrivals:
            kept[name] = "it takes servers from other nodes"
        elif len(empty) == limit:
            kept[name] = "max_nodes is reached"
        elif _move(host, others):
            empty[name], targets = [server for server, _spec in host.games], others
        else:
            kept[name] = "its servers do not all fit on the other nodes in use"
    return Compaction(empty, kept)


def _hosts(nodes: Sequence[Node], pods: Iterable[Pod], servers: Iterable[GameServer]) -> Iterable[_Host]:
    hosts = {name_of(node): _Host(node, amounts(dig(node, "status", "allocatable"))) for node in nodes}
    by_key: dict[Key, GameServer] = {key_of(server): server for server in servers}
    for pod in pods:
        spec = pod["spec"]
        host = hosts.get(spec.get("nodeName", ""))
        if host is None or dig(pod, "status", "phase") in ("Succeeded", "Failed"):
            continue
        host.free.subtract(requests_of(spec))
        host.ports |= host_ports_of(spec)
        server = by_key.get(key_of(pod)) if dig(controller_of(pod), "kind") == "GameServer" else None
        if server and not states.is_leaving(server):
            host.games.append((server, spec))
        elif not server and not is_deleting(pod):
            host.others.append(pod)
    return hosts.values()


def _is_open(node: Node) -> bool:
    return is_healthy(node) and not is_closing(node) and not is_tainted(node)


def _obstacle(host: _Host) -> str | None:
    if not _is_open(host.node):
        return "it is closed or not Ready"
    if annotations_of(host.node).get(_KEEP_ANNOTATION) == "true":
        return "the cluster autoscaler is told to keep it"
    for obj in (host.node, *host.others):
        if annotations_of(obj).get(names.KARPENTER_ANNOTATION) == "true":
            return f"Karpenter is told not to disrupt {name_of(obj)}"
    for server, spec in sorted(host.games, key=lambda game: is_idle(game[0])):
        if reason := _why_fixed(server, spec):
            return f"{name_of(server)} {reason}"
    for pod in host.others:
        if _blocks_removal(pod):
            return f"Pod {'/'.join(key_of(pod))} would keep the cluster autoscaler from removing it"
    return None


def _why_fixed(server: GameServer, spec: PodSpec) -> str | None:
    if states.is_in_use(server):
        return "is in use"
    if fleet_of(server) is None or controller_of(server) is None:
        return "belongs to no fleet, so nothing would replace it"
    if dig(server, "spec", "scheduling") == names.DISTRIBUTED:
        return "asks for Distributed scheduling"
    if comes_back(server):
        return "names its node or tolerates every taint"
    if depends_on_more(spec):
        return "has Pod affinity, spread or volume rules that the plan cannot judge"
    return None


def _blocks_removal(pod: Pod) -> bool:
    owner, safe = dig(controller_of(pod), "kind"), annotations_of(pod).get(names.AUTOSCALER_EVICT_ANNOTATION)
    return owner not in ("DaemonSet", "Node") and (safe == "false" or (owner is None and safe != "true"))


def _move(source: _Host, targets: Sequence[_Host]) -> bool:
    """Books room for all of the source's servers, the largest first, or for none."""
    wanted = [(requests_of(spec), _fixed_ports(server, spec), spec) for server, spec in source.games]
    booked: list[tuple[_Host, Counter[str], set[int]]] = []
    for needs, ports, spec in sorted(wanted, key=lambda each: (-each[0]["cpu"], -each[0]["memory"])):
        target = next((each for each in targets if _has_room(each, needs, ports) and admits(each.node, spec)), None)
        if target is None:
            for host, taken, taken_ports in booked:
                host.free.update(taken)
                host.ports -= taken_ports
                host.arrivals -= 1
            return False
        target.free.subtract(needs)
        target.ports |= ports
        target.arrivals += 1
        booked.append((target, needs, ports))
    return True


def _has_room(host: _Host, needs: Counter[str], ports: set[int]) -> bool:
    return all(host.free[name] >= amount for name, amount in needs.items()) and host.ports.isdisjoint(ports)


def _fixed_ports(server: GameServer, spec: PodSpec) -> set[int]:
    """The host ports that a replacement will ask for again. It gets new numbers for the others."""
    assigned = [port for port in server["spec"].get("ports") or () if port.get("portPolicy") != "Static"]
    return host_ports_of(spec) - host_ports({"ports": assigned})
