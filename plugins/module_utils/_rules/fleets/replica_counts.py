"""The figures in a set's or Fleet's status, counted from its servers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ..fields import INT64_MAX
from ..kube.objects import Json, dig
from ..kube.patches import difference, merged
from ..kube.shapes import GameServer, Object
from ..servers import states
from ..servers.counters_and_lists import SECTIONS, count_of

_TOTALS = ("count", "capacity", "allocatedCount", "allocatedCapacity")


def tally(owner: Object, servers: Iterable[GameServer]) -> Json:
    """Servers that are leaving count only in `shutdownReplicas`."""
    template = dig(owner, "spec", "template", "spec") or {}
    by_state: Counter[str] = Counter()
    sums = {
        section: {key: dict.fromkeys(_TOTALS, 0) for key in template.get(section) or ()}
        for section in SECTIONS.values()
    }
    players = {"count": 0, "capacity": 0} if template.get("players") is not None else None
    for server in servers:
        state = states.SHUTDOWN if states.is_leaving(server) else states.state_of(server)
        by_state[state] += 1
        if state == states.SHUTDOWN:
            continue
        status = server.get("status") or {}
        _add_entries(sums, status, allocated=state == states.ALLOCATED)
        if status.get("players") and (state == states.READY or state in states.IN_USE):
            players = {
                name: (players or {}).get(name, 0) + (status["players"].get(name) or 0)
                for name in ("count", "capacity")
            }
    return {
        "replicas": by_state.total() - by_state[states.SHUTDOWN],
        "readyReplicas": by_state[states.READY],
        "reservedReplicas": by_state[states.RESERVED],
        "allocatedReplicas": by_state[states.ALLOCATED],
        "shutdownReplicas": by_state[states.SHUTDOWN],
        "players": players,
    } | {section: totals or None for section, totals in sums.items()}


def _add_entries(sums: dict[str, dict[str, dict[str, int]]], status: Json, *, allocated: bool) -> None:
    for kind, section in SECTIONS.items():
        for key, entry in (status.get(section) or {}).items():
            totals = sums[section].get(key) or sums[section].setdefault(key, dict.fromkeys(_TOTALS, 0))
            amounts = (count_of(entry, kind), entry.get("capacity") or 0) * (2 if allocated else 1)
            for name, amount in zip(_TOTALS, amounts, strict=False):
                totals[name] = min(totals[name] + amount, INT64_MAX)


def status_changes(owner: Object, fields: Json) -> Json:
    """The merge patch that stores `fields` in a status, leaving alone whatever else is there or inside them."""
    stored = owner.get("status") or {}
    wanted = merged(stored, fields)
    for section in SECTIONS.values():
        if fields.get(section):
            wanted[section] = {key: wanted[section][key] for key in fields[section]}
    return difference(stored, wanted)
