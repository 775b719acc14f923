"""The table of fleets."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.readiness import assess
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    dig,
    is_deleting,
    key_of,
    labels_of,
    set_aside_reason,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    Fleet,
    GameServer,
    GameServerSet,
    Object,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states

_COLUMNS = ("Want", "Ready", "Alloc", "Rsvd", "Start", "Fail", "Stop", "Alloc/s")
_SET_ASIDE_SHOWN = 10


@dataclass(frozen=True)
class Totals:
    at: float
    by_uid: Mapping[str, int]


def totals_of(fleets: list[Fleet], at: float) -> Totals:
    return Totals(at, {fleet["metadata"]["uid"]: dig(fleet, "status", "allocations") or 0 for fleet in fleets})


def board(
    fleets: list[Fleet], sets: list[GameServerSet], servers: list[GameServer], before: Totals, now: Totals
) -> Group:
    members: dict[Key, list[GameServer]] = defaultdict(list)
    for server in servers:
        members[key_of(server)[0], labels_of(server).get(FLEET_LABEL, "")].append(server)
    table, notes = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True), []
    table.add_column("Fleet", overflow="fold")
    for heading in _COLUMNS:
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Rollout", no_wrap=True)
    for fleet in sorted(fleets, key=key_of):
        own, title, uid = members.pop(key_of(fleet), []), "/".join(key_of(fleet)), fleet["metadata"]["uid"]
        rate = f"{(now.by_uid[uid] - before.by_uid[uid]) / (now.at - before.at):.1f}" if uid in before.by_uid else ""
        cause = _stall(fleet)
        table.add_row(
            _text(title),
            str(fleet["spec"].get("replicas") or 0),
            *_counts(own),
            rate,
            _progress(fleet, sets, own, cause),
        )
        if cause:
            notes.append(_text(f"{title}: {cause}", "red"))
    for (namespace, fleet_name), own in sorted(members.items()):
        table.add_row(_text(f"{namespace}/{fleet_name or '-'}", "dim"), "", *_counts(own))
    everything: list[Object] = [*fleets, *sets, *servers]
    aside = [(obj, reason) for obj in everything if (reason := set_aside_reason(obj))]
    for obj, reason in aside[:_SET_ASIDE_SHOWN]:
        notes.append(_text(f"{obj['kind']} {'/'.join(key_of(obj))} is set aside: {reason}", "red"))
    if len(aside) > _SET_ASIDE_SHOWN:
        notes.append(_text(f"{len(aside) - _SET_ASIDE_SHOWN} more objects are set aside.", "red"))
    return Group(table, *notes) if table.row_count else Group("There are no fleets or game servers.")


def _text(content: str, style: str = "") -> Text:
    """Rich would read a plain string as markup, and would pass escape codes on to the terminal."""
    return Text(printable(content), style)


def _counts(servers: list[GameServer]) -> list[str]:
    count = Counter(states.SHUTDOWN if states.is_leaving(each) else states.state_of(each) for each in servers)
    groups = ([states.READY], [states.ALLOCATED], [states.RESERVED], states.PENDING, states.BROKEN, [states.SHUTDOWN])
    return [str(sum(count[state] for state in group)) for group in groups]


def _stall(fleet: Fleet) -> str | None:
    conditions = dig(fleet, "status", "conditions") or ()
    return next(
        (each.get("message") for each in conditions if (each["type"], each["status"]) == ("Stalled", "True")), None
    )


def _progress(fleet: Fleet, sets: list[GameServerSet], servers: list[GameServer], stall: str | None) -> Text:
    readiness = assess(fleet, sets, servers)
    if is_deleting(fleet):
        return Text("deleting", "yellow")
    if readiness.reached:
        return Text("done", "green")
    share = f"{len(readiness.ready)}/{readiness.wanted}"
    if stall:
        return Text(f"stalled {share}", "red")
    return Text(f"{'rolling' if readiness.outdated else 'scaling'} {share}", "yellow")
