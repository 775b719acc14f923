"""The figures in a set's or Fleet's status, counted from its servers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from ..fields import INT64_MAX
from ..kube.objects import Json, dig
from ..kube.patches import difference, merged
from ..kube.shapes import GameServer, GameServerStatus, Object, ReplicaCounts
from ..servers import states
from ..servers.counters_and_lists import SECTIONS, count_of

_TOTALS = ("count", "capacity", "allocatedCount", "allocatedCapacity")


def tally(owner: Object, servers: Iterable[GameServer]) -> ReplicaCounts:
    """Servers that are leaving are not counted."""
    template = dig(owner, "spec", "template", "spec") or {}
    by_state: Counter[str] = Counter()
    sums: dict[str, dict[str, dict[str, int]]] = {
        section: {key: dict.fromkeys(_TOTALS, 0) for key in template.get(section) or ()}
        for section in SECTIONS.values()
    }
    players = {"count": 0, "capacity": 0} if template.get("players") is not None else None
    for server in servers:
        if states.is_leaving(server):
            continue
        state = states.state_of(server)
        by_state[state] += 1
        status = server.get("status") or {}
        _add_entries(sums, status, allocated=state == states.ALLOCATED)
        if status.get("players") and (state == states.READY or state in states.IN_USE):
            players = players or {"count": 0, "capacity": 0}
            players["count"] += status["players"].get("count") or 0
            players["capacity"] += status["players"].get("capacity") or 0
    return {
        "replicas": by_state.total(),
        "readyReplicas": by_state[states.READY],
        "reservedReplicas": by_state[states.RESERVED],
        "allocatedReplicas": by_state[states.ALLOCATED],
        "players": players,
        "counters": sums["counters"] or None,
        "lists": sums["lists"] or None,
    }


def _add_entries(sums: dict[str, dict[str, dict[str, int]]], status: GameServerStatus, *, allocated: bool) -> None:
    for kind, section in SECTIONS.items():
        for key, entry in (status.get(section) or {}).items():
            totals = sums[section].get(key) or sums[section].setdefault(key, dict.fromkeys(_TOTALS, 0))
            amounts = (count_of(entry, kind), entry.get("capacity") or 0) * (2 if allocated else 1)
            for name, amount in zip(_TOTALS, amounts, strict=False):
                totals[name] = min(totals[name] + amount, INT64_MAX)


def status_changes(owner: Object, fields: Mapping[str, object]) -> Json:
    """The merge patch that stores `fields` in a status, leaving alone whatever else is there or inside them."""
    stored: Json = dig(owner, "status") or {}
    wanted = merged(stored, fields)
    for section in SECTIONS.values():
        if keys := dig(fields, section):
            wanted[section] = {key: wanted[section][key] for key in keys}
    return difference(stored, wanted)
