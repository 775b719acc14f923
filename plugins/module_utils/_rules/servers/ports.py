"""Host ports. A server gets the least-used numbers of a range, and the scheduler finds a node where they are free."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from ..errors import InvalidError
from ..kube.shapes import GameServer, GameServerSpec, Port, StatusPort

ASSIGNED_POLICIES = ("Dynamic", "Passthrough")
DEFAULT_RANGES = {"default": (7000, 8000)}


def host_ports(spec: GameServerSpec) -> set[int]:
    return {port["hostPort"] for port in spec.get("ports") or () if port.get("hostPort") and _uses_host(port)}


def status_ports(spec: GameServerSpec) -> list[StatusPort]:
    """The ports that players connect to."""
    return [
        {
            "name": port.get("name") or "",
            "port": (_uses_host(port) and port.get("hostPort")) or port.get("containerPort", 0),
        }
        for port in spec.get("ports") or ()
    ]


def _uses_host(port: Port) -> bool:
    return port.get("portPolicy") != "None"


class PortPool:
    """Counts every server's host ports, Static ones too, so that a number repeats only when its range is used up."""

    def __init__(self, ranges: Mapping[str, tuple[int, int]], rng: random.Random) -> None:
        check_ranges(ranges)
        self._uses: Counter[int] = Counter()
        self._range_of: dict[int, str] = {}
        # Each range's ports, grouped by how many servers use them. The port that was freed first is reused first.
        self._tiers: dict[str, dict[int, dict[int, None]]] = {}
        for name, (low, high) in ranges.items():
            ports = rng.sample(range(low, high + 1), high - low + 1)
            self._tiers[name] = {0: dict.fromkeys(ports)}
            self._range_of |= dict.fromkeys(ports, name)

    def update(self, old: GameServer | None, new: GameServer | None) -> None:
        before, after = (host_ports(server["spec"]) if server else set() for server in (old, new))
        self.release(before - after)
        self.hold(after - before)

    def hold(self, ports: Iterable[int]) -> None:
        self._count(ports, 1)

    def release(self, ports: Iterable[int]) -> None:
        self._count(ports, -1)

    def assign(self, spec: GameServerSpec) -> GameServerSpec:
        """Chooses host ports for a spec that has its defaults, and splits TCPUDP in two. It does not hold them yet."""
        if not spec.get("ports"):
            return spec
        taken = host_ports(spec)
        ports, udp_halves = [], []
        for position, given in enumerate(spec["ports"]):
            port = given.copy()
            if port["portPolicy"] in ASSIGNED_POLICIES and not port.get("hostPort"):
                port["hostPort"] = self._least_used(port["range"], taken, f"spec.ports[{position}].range")
                taken.add(port["hostPort"])
                if port["portPolicy"] == "Passthrough":
                    port["containerPort"] = port["hostPort"]
            if port["protocol"] == "TCPUDP":
                name = port.get("name") or ""
                udp_halves.append(port | {"name": f"{name}-udp", "protocol": "UDP"})
                port |= {"name": f"{name}-tcp", "protocol": "TCP"}
            ports.append(port)
        return spec | {"ports": ports + udp_halves}

    def reassign(self, spec: GameServerSpec) -> GameServerSpec | None:
        """The spec with other numbers for the ports that we chose, or None if there are no unused ones."""
        taken, renumbered, ports = host_ports(spec), dict[int, int](), []
        for port in spec.get("ports") or ():
            if port["portPolicy"] not in ASSIGNED_POLICIES:
                ports.append(port)
                continue
            # The two halves of a TCPUDP port share their number.
            if (number := renumbered.get(port["hostPort"])) is None:
                unused = self._tiers.get(port["range"], {}).get(0, {})
                if (number := next((each for each in unused if each not in taken), None)) is None:
                    return None
                renumbered[port["hostPort"]] = number
                taken.add(number)
            ports.append(port | {"hostPort": number})
            if port["portPolicy"] == "Passthrough":
                ports[-1]["containerPort"] = number
        return spec | {"ports": ports} if renumbered else None

    def _least_used(self, name: str, taken: set[int], field: str) -> int:
        if name not in self._tiers:
            raise InvalidError(field, f"no port range is named {name!r}; use one of {', '.join(self._tiers)}")
        for port in self._in_order(name):
            if port not in taken:
                return port
        raise InvalidError(field, f"range {name!r} has fewer ports than this one server needs; widen it")

    def _in_order(self, name: str) -> Iterator[int]:
        tiers = self._tiers[name]
        for users in sorted(tiers):
            yield from tiers[users]

    def _count(self, ports: Iterable[int], change: int) -> None:
        for port in ports:
            if name := self._range_of.get(port):
                tiers, users = self._tiers[name], self._uses[port]
                del tiers[users][port]
                if not tiers[users]:
                    del tiers[users]
                tiers.setdefault(users + change, {})[port] = None
                self._uses[port] = users + change


def check_ranges(ranges: Mapping[str, tuple[int, int]]) -> None:
    """The controller and the control_plane role both ask this, so that the role installs only what will start."""
    for name, (low, high) in ranges.items():
        if not 1 <= low <= high <= 65535:
            raise InvalidError(f"port range {name}", f"{low}-{high} must run upwards within 1-65535")
    for (first, (_low, end)), (second, (start, _high)) in pairwise(sorted(ranges.items(), key=lambda item: item[1])):
        if start <= end:
            raise InvalidError(f"port range {second}", f"overlaps range {first}; give each its own numbers")
