"""Which servers of a closed node may go now, given that each fleet keeps a floor of Ready servers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from .. import names
from ..errors import InvalidError
from ..fields import shown
from ..kube.objects import Key, controller_of, dig, key_of, labels_of
from ..kube.shapes import GameServer
from ..servers import states
from ..servers.pods.tolerations import lasting_tolerations, tolerates
from .cordons import TAINT
from .fitness import is_unsound

_FLOOR = re.compile(r"(?P<count>[0-9]{1,9})|(?P<percent>[0-9]{1,2})%")


@dataclass(frozen=True)
class Floor:
    """The option `min_ready`: how many Ready servers each fleet must keep."""

    amount: int
    is_percentage: bool = False

    def of(self, replicas: int, taken: int) -> int:
        """A percentage is of the replicas less the `taken`, which nobody can be given. One can always go."""
        return max(replicas - taken, 0) * self.amount // 100 if self.is_percentage else self.amount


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


def plan_step(
    servers: Sequence[GameServer], fleets: Mapping[Key, FleetView], floor: Floor, stranded: Collection[Key] = ()
) -> Step:
    """`servers` are those to remove, in the order to go. Only a usable Ready server of one of `fleets` is ever held.

    `stranded` are the servers whose nodes may get no new match.
    """

    def counts(server: GameServer) -> bool:
        return is_ready(server) and key_of(server) not in stranded and not is_unsound(server)

    # `servers` and `fleets` were read at different times. A server in both is counted as `servers` shows it.
    meant = {key_of(server) for server in servers}
    ready, least, unusable = {}, {}, {}
    for key, fleet in fleets.items():
        members = [server for server in fleet.servers if key_of(server) not in meant]
        members += [server for server in servers if fleet_of(server) == key]
        ready[key] = sum(map(counts, members))
        unusable[key] = sum(map(is_ready, members)) - ready[key]
        least[key] = floor.of(fleet.replicas, sum(map(states.is_in_use, members)) + unusable[key])

    retire, held = [], []
    waiting: Counter[Key] = Counter()
    for server in filter(is_idle, servers):
        owner = fleet_of(server)
        if owner is None or owner not in fleets or not counts(server):
            retire.append(server)
        elif ready[owner] > least[owner]:
            ready[owner] -= 1
            retire.append(server)
        else:
            waiting[owner] += 1
            held.append(server)
    reasons = [
        f"fleet {'/'.join(key)} has {ready[key]} Ready and must keep {least[key]}"
        + (f", not counting {unusable[key]} that cannot be allocated" if unusable[key] else "")
        for key in sorted(waiting)
    ]
    return Step(retire, held, reasons)


def placed(fleet: FleetView) -> int:
    """How many of its servers have a node. Until a replacement has one, it could take a node that opens."""
    return sum(bool(states.node_of(server)) and not states.is_leaving(server) for server in fleet.servers)
