"""One reading of the cluster, as the table shows it and as `--json` prints it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.findings import Finding, Survey, is_healthy
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.readiness import assess, stall_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Json,
    dig,
    is_deleting,
    key_of,
    labels_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServer, GameServerSet
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states

_GROUPS = {
    "ready": [states.READY],
    "allocated": [states.ALLOCATED],
    "reserved": [states.RESERVED],
    "starting": states.PENDING,
    "failed": states.BROKEN,
    "stopping": [states.SHUTDOWN],
}


@dataclass(frozen=True)
class Totals:
    at: float
    by_uid: Mapping[str, int]


@dataclass(frozen=True)
class Rollout:
    state: str
    ready: int
    wanted: int


@dataclass(frozen=True)
class Row:
    """Servers that have no Fleet get a row with only their counts."""

    namespace: str
    name: str | None
    servers: dict[str, int]
    replicas: int | None = None
    allocations_per_second: float | None = None
    rollout: Rollout | None = None


@dataclass(frozen=True)
class Reading:
    rows: list[Row]
    findings: list[Finding]

    def as_json(self, now: float) -> Json:
        return {
            "format": "muster-status",
            "version": 1,
            "time": timestamp(now),
            "healthy": is_healthy(self.findings),
            "fleets": list(map(asdict, self.rows)),
            "findings": [finding.shown for finding in self.findings],
        }


def totals_of(fleets: Iterable[Fleet], at: float) -> Totals:
    return Totals(at, {fleet["metadata"]["uid"]: dig(fleet, "status", "allocations") or 0 for fleet in fleets})


def rows_of(survey: Survey, before: Totals, now: Totals) -> list[Row]:
    members: dict[str, list[GameServer]] = defaultdict(list)
    for server in survey.servers:
        members[labels_of(server).get(FLEET_LABEL, "")].append(server)
    rows = []
    for fleet in sorted(survey.fleets, key=key_of):
        own, uid, rate = members.pop(name_of(fleet), []), fleet["metadata"]["uid"], None
        if uid in before.by_uid:
            rate = round((now.by_uid[uid] - before.by_uid[uid]) / (now.at - before.at), 1)
        replicas = fleet["spec"].get("replicas") or 0
        rows.append(Row(*key_of(fleet), _counts(own), replicas, rate, _rollout(fleet, survey.sets, own)))
    return rows + [Row(survey.namespace, name or None, _counts(own)) for name, own in sorted(members.items())]


def _counts(servers: list[GameServer]) -> dict[str, int]:
    count = Counter(states.SHUTDOWN if states.is_leaving(each) else states.state_of(each) for each in servers)
    return {name: sum(count[state] for state in group) for name, group in _GROUPS.items()}


def _rollout(fleet: Fleet, sets: list[GameServerSet], servers: list[GameServer]) -> Rollout:
    readiness = assess(fleet, sets, servers)
    if is_deleting(fleet):
        state = "deleting"
    elif readiness.reached:
        state = "done"
    elif stall_of(fleet) is not None:
        state = "stalled"
    else:
        state = "rolling" if readiness.outdated else "scaling"
    return Rollout(state, len(readiness.ready), readiness.wanted)
