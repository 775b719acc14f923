"""What is wrong among one namespace's objects. The checks work under Muster's control plane and Agones'."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from .. import names
from ..fleets.readiness import assess, fleet_blockers, sets_of, stall_of
from ..kube.objects import annotations_of, controller_of, dig, is_deleting, labels_of, set_aside_reason
from ..kube.quantities import quantity
from ..kube.shapes import GameServer, Object, Pod
from ..kube.timestamps import parse_timestamp
from ..servers import states
from ..servers.blockers import server_blockers
from ..servers.summaries import listed
from .findings import ERROR, WARNING, Finding, Survey, title_of
from .nodes import diagnose_nodes_in_use
from .supply import diagnose_supply

_NEARLY_FULL = 0.9
# The services repeat the Event of a refusal sooner than this, for as long as they meet it.
_REFUSAL_SECONDS = 300
# The parts of a quota that game servers use up.
_QUOTA_ITEMS = ("pods", "count/pods", "count/gameservers.agones.dev", "cpu", "memory", "requests.", "limits.")


def diagnose_namespace(survey: Survey, now: float, stuck_after: float) -> Iterator[Finding]:
    long_ago = now - stuck_after
    yield from diagnose_supply(survey, now)
    yield from _stuck_servers(survey, long_ago)
    yield from _stalled_rollouts(survey, long_ago)
    yield from _unschedulable(survey)
    yield from _quotas(survey)
    yield from _set_aside(survey)
    yield from _refused_writes(survey, now)
    yield from _marked_matches(survey)
    yield from diagnose_nodes_in_use(survey)


def _time(obj: Object, name: str = "creationTimestamp") -> float:
    return parse_timestamp(dig(obj, "metadata", name)) or 0


def _stuck_servers(survey: Survey, long_ago: float) -> Iterator[Finding]:
    groups: dict[tuple[str, bool], list[GameServer]] = defaultdict(list)
    for server in survey.servers:
        if _is_stuck(server, long_ago):
            fleet = labels_of(server).get(names.FLEET_LABEL)
            subject = f"Fleet {survey.namespace}/{fleet}" if fleet else title_of("GameServer", server)
            groups[subject, is_deleting(server)].append(server)
    for (subject, deleting), servers in sorted(groups.items()):
        if deleting:
            holders = sorted({each for server in servers for each in server["metadata"].get("finalizers") or ()})
            problem = f"{listed(servers)}: deleted, but still held by {', '.join(holders)}"
            advice = "Check that the controller runs, and that the Pods' nodes are up: a server goes after its Pod."
        else:
            problem = "; ".join(server_blockers(servers, survey.pods, survey.events))
            advice = "Mend the cause in the template or the cluster. Remove a server outside a fleet with state=absent."
        yield Finding("stuck_servers", ERROR, subject, problem, advice)


def _is_stuck(server: GameServer, long_ago: float) -> bool:
    state = states.state_of(server)
    if is_deleting(server):
        grace = dig(server, "spec", "template", "spec", "terminationGracePeriodSeconds")
        grace = grace if isinstance(grace, int) and grace else 30
        return _time(server, "deletionTimestamp") + grace < long_ago
    if state in states.BROKEN:
        # A set replaces an Unhealthy server at once. The replacement of an Error server fails in the same way.
        return state == states.ERROR or controller_of(server) is None
    reused = names.LAST_ALLOCATED_ANNOTATION in annotations_of(server)
    return state in states.PENDING and not reused and _time(server) <= long_ago


def _stalled_rollouts(survey: Survey, long_ago: float) -> Iterator[Finding]:
    for fleet in survey.fleets:
        readiness = assess(fleet, survey.sets, survey.servers)
        if readiness.reached or is_deleting(fleet):
            continue
        stall = stall_of(fleet)
        # Failing servers are replaced again and again, so only one that turned Ready counts as progress.
        last_progress = max(map(_time, [fleet, *sets_of(fleet, survey.sets), *readiness.ready]))
        behind = readiness.outdated or not readiness.has_current_set
        if stall is not None or (behind and last_progress <= long_ago):
            done = f"{len(readiness.ready)} of {readiness.wanted} servers of its template are Ready"
            causes = fleet_blockers(fleet, readiness, survey.pods, survey.events)
            # The controller sees the Pods even if these credentials do not.
            if stall and survey.pods is None and not any(stall in cause for cause in causes):
                causes.insert(0, stall)
            problem = f"{done}: {'; '.join(causes)}"
            advice = "Mend the cause, or apply the earlier template again. Running matches are not affected."
            yield Finding("stalled_rollouts", ERROR, title_of("Fleet", fleet), problem, advice)


def _unschedulable(survey: Survey) -> Iterator[Finding]:
    waiting: dict[str, list[tuple[Pod, str]]] = defaultdict(list)
    for pod in survey.pods or ():
        for condition in dig(pod, "status", "conditions") or ():
            if condition.get("reason") == "Unschedulable" and not is_deleting(pod):
                message = condition.get("message") or ""
                waiting["ports" if "free ports" in message else "nodes"].append((pod, message))
    advice = {
        "ports": "Widen the port range, use Dynamic ports instead of Static ones, or add nodes.",
        "nodes": "Add or uncordon nodes, lower the Pods' requests, or loosen their selectors.",
    }
    for check, pods in sorted(waiting.items()):
        problem = f"{len(pods)} Pods fit on no node ({listed([pod for pod, _reason in pods])}): {pods[0][1]}"
        yield Finding(check, ERROR, f"Namespace {survey.namespace}", problem, advice[check])


def _quotas(survey: Survey) -> Iterator[Finding]:
    for quota in survey.quotas:
        for item, limit in sorted((dig(quota, "status", "hard") or {}).items()):
            used = dig(quota, "status", "used", item) or "0"
            have, most = float(quantity(used) or 0), float(quantity(limit) or 0)
            if item.startswith(_QUOTA_ITEMS) and "storage" not in item and have >= _NEARLY_FULL * most:
                problem, advice = (
                    f"{used} of {limit} {item} are used",
                    "Raise the quota, or lower the fleets' replicas.",
                )
                yield Finding(
                    "quotas", ERROR if have >= most else WARNING, title_of("ResourceQuota", quota), problem, advice
                )


def _set_aside(survey: Survey) -> Iterator[Finding]:
    kinds: dict[str, Collection[Object]] = {
        "Fleet": survey.fleets,
        "GameServerSet": survey.sets,
        "GameServer": survey.servers,
        "FleetAutoscaler": survey.autoscalers,
        "Pod": survey.pods or (),
    }
    for kind, objects in kinds.items():
        for obj in objects:
            if reason := set_aside_reason(obj):
                advice = "Mend the object with kubectl, or remove it. Other objects are not affected."
                yield Finding("set_aside", ERROR, title_of(kind, obj), f"it is set aside: {reason}", advice)


def _refused_writes(survey: Survey, now: float) -> Iterator[Finding]:
    present = {
        obj["metadata"].get("uid") for obj in (*survey.fleets, *survey.sets, *survey.servers, *survey.autoscalers)
    }
    latest = {
        f"{subject['kind']} {survey.namespace}/{subject['name']}": event.get("message") or ""
        for event in sorted(survey.refusals, key=_time)
        if (subject := event["involvedObject"]).get("uid") in present and now - _time(event) < _REFUSAL_SECONDS
    }
    for title, message in sorted(latest.items()):
        advice = "Mend the policy, webhook or rights that refuse the write. Other objects are not affected."
        yield Finding("refused_writes", ERROR, title, message, advice)


def _marked_matches(survey: Survey) -> Iterator[Finding]:
    subject = f"Namespace {survey.namespace}"
    staying = [server for server in survey.servers if not states.is_leaving(server)]
    if moved := [server for server in staying if names.ADDRESS_CHANGED_LABEL in labels_of(server)]:
        problem = f"{listed(moved)}: the node no longer has the address that players were given"
        advice = "The matches go on. If players cannot reach them, give the node its address back, or end them."
        yield Finding("changed_addresses", WARNING, subject, problem, advice)
    allocated = (server for server in staying if states.state_of(server) == states.ALLOCATED)
    if unclaimed := [server for server in allocated if names.UNDELIVERED_LABEL in labels_of(server)]:
        problem = f"{listed(unclaimed)}: Allocated, but the reply did not reach the caller"
        advice = "If nobody plays there, end them with state=absent and force=true. Give each request an id."
        yield Finding("undelivered", WARNING, subject, problem, advice)
