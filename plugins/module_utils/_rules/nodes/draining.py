"""Which servers of a closed node may go now, given that each fleet keeps a floor of Ready servers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .. import names
from ..errors import InvalidError
from ..fields import shown
from ..kube.objects import Key, controller_of, dig, key_of, labels_of
from ..kube.shapes import GameServer
from ..servers import states
from ..servers.tolerations import lasting_tolerations, tolerates
from .cordons import TAINT

_FLOOR = re.compile(r"(?P<count>[0-9]{1,9})|(?P<percent>[0-9]{1,2})%")


@dataclass(frozen=True)
class Floor:
    """The option `min_ready`: how many Ready servers each fleet must keep."""

    amount: int
    is_percentage: bool = False

    def of(self, replicas: int, in_use: int) -> int:
        """A percentage applies to the fleet's replicas less its matches. It is rounded down, so one can always go."""
        return max(replicas - in_use, 0) * self.amount // 100 if self.is_percentage else self.amount


@dataclass(frozen=True)
class FleetView:
    replicas: int
    servers: Sequence[GameServer]
    """The fleet's servers on every node."""


@dataclass(frozen=True)
class Step:
    retire: list[GameServer]
    held: list[GameServer]
    """Ready servers that the floor keeps for now."""
    reasons: list[str]
    """One for each fleet in `held`."""


def parse_floor(value: object, field: str) -> Floor:
    if not (match := _FLOOR.fullmatch(str(value).strip())):
        raise InvalidError(field, f"{shown(value)} is not a floor; give a number of servers, or 0% to 99%")
    return Floor(int(match["count"] or match["percent"]), match["count"] is None)


def fleet_of(server: GameServer) -> Key | None:
    name = labels_of(server).get(names.FLEET_LABEL)
    return (key_of(server)[0], name) if name else None


def is_idle(server: GameServer) -> bool:
    return not states.is_leaving(server) and not states.is_in_use(server)


def is_ready(server: GameServer) -> bool:
    return states.state_of(server) == states.READY and not states.is_leaving(server)


def comes_back(server: GameServer) -> bool:
    """Whether its replacement could land on the closed node again, so that the drain would never end."""
    pinned = bool(dig(server, "spec", "template", "spec", "nodeName"))
    return controller_of(server) is not None and (pinned or tolerates(lasting_tolerations(server), TAINT))


def plan_step(servers: Sequence[GameServer], fleets: Mapping[Key, FleetView], floor: Floor) -> Step:
    """`servers` are those to remove, in the order to go. Only a Ready server of one of `fleets` is ever held."""
    # `servers` and `fleets` were read at different times. A server in both is counted as `servers` shows it.
    meant = {key_of(server) for server in servers}
    ready, least = {}, {}
    for key, fleet in fleets.items():
        members = [server for server in fleet.servers if key_of(server) not in meant]
        members += [server for server in servers if fleet_of(server) == key]
        ready[key] = sum(map(is_ready, members))
        least[key] = floor.of(fleet.replicas, sum(map(states.is_in_use, members)))

    retire, held = [], []
    waiting: Counter[Key] = Counter()
    for server in filter(is_idle, servers):
        owner = fleet_of(server)
        if owner is None or owner not in fleets or not is_ready(server):
            retire.append(server)
        elif ready[owner] > least[owner]:
            ready[owner] -= 1
            retire.append(server)
        else:
            waiting[owner] += 1
            held.append(server)
    reasons = [f"fleet {'/'.join(key)} has {ready[key]} Ready and must keep {least[key]}" for key in sorted(waiting)]
    return Step(retire, held, reasons)


def placed(fleet: FleetView) -> int:
    """How many of its servers have a node. Until a replacement has one, it could take a node that opens."""
    return sum(bool(states.node_of(server)) and not states.is_leaving(server) for server in fleet.servers)
