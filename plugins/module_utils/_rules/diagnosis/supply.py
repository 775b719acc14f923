"""Which fleets have no server for the next caller, and which autoscalers cannot add one.

Some fleets are meant to be full, such as those of lasting worlds. So a full fleet is an error only if its autoscaler
shows that the operator wants spare servers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from .. import names
from ..autoscaling.autoscalers import ABLE_TO_SCALE, applied_policy, fleet_name_of, holder_among, obstacle_of
from ..autoscaling.sizes import allocated_among, buffer_size, lacks_capacity
from ..autoscaling.status import CONFLICT, FALLBACK, FLEET_NOT_FOUND
from ..kube.missing import hint_for
from ..kube.objects import dig, is_deleting, key_of, labels_of, name_of
from ..kube.shapes import Fleet, FleetAutoscaler, GameServer, Node, Policy
from ..kube.timestamps import parse_timestamp
from ..nodes.fitness import is_unsound, node_problem
from ..servers import states
from ..servers.counters_and_lists import SECTIONS, entry_of, room_of
from .findings import ERROR, WARNING, Finding, Survey, title_of

EXHAUSTED = "exhausted_fleets"
AT_MAXIMUM = "autoscaler_limits"
AUTOSCALERS = "autoscalers"
_FIRST_STATUS_SECONDS = 15


def diagnose_supply(survey: Survey, now: float) -> Iterator[Finding]:
    servers: dict[str, list[GameServer]] = defaultdict(list)
    for server in survey.servers:
        if not states.is_leaving(server):
            servers[labels_of(server).get(names.FLEET_LABEL, "")].append(server)
    autoscalers: dict[str, list[FleetAutoscaler]] = defaultdict(list)
    for autoscaler in survey.autoscalers:
        autoscalers[fleet_name_of(autoscaler)].append(autoscaler)
    for fleet in survey.fleets:
        own = autoscalers.pop(name_of(fleet), [])
        if not is_deleting(fleet):
            yield from _supply_of(fleet, servers[name_of(fleet)], own, survey.nodes)
            yield from (finding for each in own if not is_deleting(each) for finding in _unable(each, fleet, now))
    for name, orphans in autoscalers.items():
        problem = f"it names the Fleet {name}, which does not exist"
        hint = hint_for(name, list(map(name_of, survey.fleets)))
        advice = f"Correct spec.fleetName, create that Fleet, or remove the autoscaler. {hint}".rstrip()
        yield from (
            Finding(AUTOSCALERS, WARNING, title_of("FleetAutoscaler", each), problem, advice) for each in orphans
        )


def _supply_of(
    fleet: Fleet, servers: list[GameServer], autoscalers: list[FleetAutoscaler], nodes: Mapping[str, Node] | None
) -> Iterator[Finding]:
    holder = holder_among(autoscalers)
    maximum = _maximum_reached(holder, servers) if holder else None
    if exhausted := _exhausted(fleet, servers, holder, nodes, is_capped=bool(maximum)):
        yield exhausted
    if holder and maximum:
        problem = f"it is at its {maximum}, so Fleet {name_of(fleet)} has less to spare than the policy asks for"
        advice = "Raise that limit, if the nodes have room."
        yield Finding(AT_MAXIMUM, WARNING, title_of("FleetAutoscaler", holder), problem, advice, key_of(fleet))


def _exhausted(
    fleet: Fleet,
    servers: list[GameServer],
    holder: FleetAutoscaler | None,
    nodes: Mapping[str, Node] | None,
    *,
    is_capped: bool,
) -> Finding | None:
    def is_usable(server: GameServer) -> bool:
        return not is_unsound(server) and (nodes is None or not node_problem(server, nodes.get(states.node_of(server))))

    replicas = fleet["spec"].get("replicas") or 0
    ready = [each for each in servers if states.state_of(each) == states.READY]
    if not replicas or any(map(is_usable, ready)):
        return None
    in_use = list(filter(states.is_in_use, servers))
    matches = [each for each in in_use if states.state_of(each) == states.ALLOCATED and is_usable(each)]
    policy = applied_policy(holder) if holder else {}
    # Under such a policy, the spare room is meant to be on servers that are in use.
    if (kind := policy.get("type", "")) in SECTIONS and _have_room(matches, kind, dig(policy, kind.lower(), "key")):
        return None
    is_asleep = kind == "Rate" and dig(holder, "status", "rate", "bufferSize") == 0
    if is_asleep and len(in_use) == replicas and not dig(fleet, "status", "demand", "waiting"):
        return None
    severity, problem = WARNING, f"no server is Ready, so callers are refused: {len(in_use)} of {replicas} are in use"
    if ready:
        severity, problem = ERROR, f"none of its {len(ready)} Ready servers may get a match, so callers are refused"
        advice = "They are on unfit nodes, are set aside or have a changed address. Mend or remove them."
    elif len(in_use) < replicas:
        problem += ", and the others have not started yet"
        advice = "Wait for them. If this happens often, keep more servers spare."
    elif is_capped:
        severity, advice = ERROR, "Raise its autoscaler's maximum."
    else:
        advice = "Check its autoscaler's policy." if holder else "Raise its replicas, or give it an autoscaler."
    if any(_have_room(matches, kind, key) for kind in SECTIONS for key in _keys_of(fleet, kind)):
        advice += " Callers that ask for room on an Allocated server may still get one."
    return Finding(EXHAUSTED, severity, title_of("Fleet", fleet), problem, advice, key_of(fleet))


def _keys_of(fleet: Fleet, kind: str) -> list[str]:
    return list(dig(fleet, "spec", "template", "spec", SECTIONS[kind]) or ())


def _have_room(servers: list[GameServer], kind: str, key: str) -> bool:
    return any(room_of(entry_of(server, kind, key) or {}, kind) > 0 for server in servers)


def _maximum_reached(autoscaler: FleetAutoscaler, servers: list[GameServer]) -> str | None:
    """The limit that keeps the Fleet smaller than the policy wants. `scalingLimited` is also true at a minimum."""
    if not dig(autoscaler, "status", "scalingLimited"):
        return None
    policy = applied_policy(autoscaler)
    kind = policy.get("type", "")
    if not (settings := dig(policy, kind.lower())):
        return None
    if kind in SECTIONS:
        return f"maxCapacity of {settings['maxCapacity']}" if lacks_capacity(settings, kind, servers) else None
    spare = dig(autoscaler, "status", "rate", "bufferSize") if kind == "Rate" else settings.get("bufferSize")
    if not spare:
        return None
    wanted = buffer_size({"bufferSize": spare, "maxReplicas": settings["maxReplicas"]}, allocated_among(servers))
    return f"maxReplicas of {wanted.replicas}" if wanted.limited else None


def _unable(autoscaler: FleetAutoscaler, fleet: Fleet, now: float) -> Iterator[Finding]:
    status, subject = autoscaler.get("status") or {}, title_of("FleetAutoscaler", autoscaler)
    # A status that is about an earlier spec, or about a Fleet that has since been created, is about to change.
    if status.get("observedGeneration") not in (None, autoscaler["metadata"]["generation"]):
        return
    condition = next((each for each in status.get("conditions") or () if each["type"] == ABLE_TO_SCALE), None)
    reason = dig(condition, "reason")
    # Agones gives no reason, and also says that it is unable while no schedule is active.
    may_be_resting = not condition and _is_scheduled(autoscaler["spec"]["policy"])
    # Agones writes no status for an autoscaler that has failed from the start.
    age = now - (parse_timestamp(autoscaler["metadata"].get("creationTimestamp")) or now)
    is_unable = status.get("ableToScale") is False or (not status and age > _FIRST_STATUS_SECONDS)
    if reason == FALLBACK:
        problem = f"it has fallen back to a later policy of its chain: {dig(condition, 'message')}"
        yield Finding(AUTOSCALERS, WARNING, subject, problem, "Mend the policy that fails.")
    elif reason == CONFLICT:
        yield Finding(AUTOSCALERS, WARNING, subject, f"it is ignored: {dig(condition, 'message')}", "Keep only one.")
    elif is_unable and reason != FLEET_NOT_FOUND and not may_be_resting:
        problem = f"it is unable to scale Fleet {name_of(fleet)}: {obstacle_of(autoscaler)}"
        advice = "Mend its policy, or what the policy calls. Until then, the fleet keeps its size."
        yield Finding(AUTOSCALERS, ERROR, subject, problem, advice, key_of(fleet))


def _is_scheduled(policy: Policy) -> bool:
    entries = policy.get("chain") or () if policy.get("type") == "Chain" else [policy]
    return all(entry.get("type") == "Schedule" for entry in entries)
