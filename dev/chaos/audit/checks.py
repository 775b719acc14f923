"""Checks Muster's guarantees against the evidence of a run, and against nothing else."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from chaos.audit.evidence import (
    CAPACITY,
    CLAIM_SECONDS,
    DOORS,
    GONE,
    SHARED,
    Answer,
    Evidence,
    PodRemoval,
    ServerWrite,
    TotalWrite,
)
from chaos.faults.schedule import Kind

MAX_BYSTANDER_WAIT_SECONDS = 6


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Judgement:
    violations: dict[str, list[str]]
    """The violations that each check found, keyed by its name."""
    doubts: list[str]
    exercised: dict[str, int]

    @property
    def verdict(self) -> Verdict:
        if any(self.violations.values()):
            return Verdict.FAILED
        return Verdict.INCONCLUSIVE if self.doubts else Verdict.PASSED


def judge(evidence: Evidence, allocations: int) -> Judgement:
    violations = {
        "no_double_allocation": list(_double_allocations(evidence)),
        "no_match_ended": [*_ended_matches(evidence), *_lost_seats(evidence)],
        "no_leaked_server": list(_leaks(evidence)),
        "no_unclaimed_server_left": list(_unreclaimed(evidence)),
        "no_match_on_a_bad_node": list(_matches_on_bad_nodes(evidence)),
        "bystander_served": list(_bystander_waits(evidence)),
        "no_port_given_twice": list(_shared_ports(evidence)),
        "exact_totals": [*_wrong_totals(evidence), *_wrong_final_counts(evidence)],
        "fleet_recovered": list(_unrecovered(evidence)),
        "no_service_crashed": evidence.crashes,
    }
    exercised = _exercised(evidence)
    return Judgement(violations, [*evidence.doubts, *_blind_spots(evidence, allocations, exercised)], exercised)


def has_settled(evidence: Evidence) -> bool:
    return not any(
        (*_unrecovered(evidence), *_unreclaimed(evidence), *_wrong_final_counts(evidence))
    ) and _saw_everything(evidence)


def _steps(evidence: Evidence) -> Iterator[tuple[ServerWrite, ServerWrite]]:
    """Pair each write to a server with the write before it."""
    latest: dict[str, ServerWrite] = {}
    for write in evidence.changes:
        if isinstance(write, ServerWrite):
            yield latest.get(write.name) or ServerWrite(0, write.name, GONE), write
            latest[write.name] = write


def _starts(evidence: Evidence) -> list[ServerWrite]:
    return [write for before, write in _steps(evidence) if write.in_match and not before.in_match]


def _grants(evidence: Evidence) -> Iterator[tuple[str, ServerWrite]]:
    """Each request id that got a server or a seat, with the write that gave it."""
    for before, write in _steps(evidence):
        if write.in_match and write.match == SHARED:
            yield from ((ticket, write) for ticket in write.seats if ticket not in before.seats)
        elif write.in_match and not before.in_match:
            yield write.match, write


def _final_servers(evidence: Evidence) -> dict[str, ServerWrite]:
    end = evidence.ending.revision if evidence.ending else 0
    latest = {write.name: write for _, write in _steps(evidence) if write.revision <= end}
    return {name: write for name, write in latest.items() if write.state != GONE}


def _saw_everything(evidence: Evidence) -> bool:
    """Whether the history leads to what the API server listed at the end."""
    revisions = {name: write.revision for name, write in _final_servers(evidence).items()}
    return evidence.ending is not None and revisions == evidence.ending.servers


def _double_allocations(evidence: Evidence) -> Iterator[str]:
    """A second caller on a server either overwrote the first one's match, or was answered without a write."""
    stored: set[tuple[str, Answer]] = set()
    for before, write in _steps(evidence):
        if write.in_match:
            stored.update((each, Answer(write.name, write.node, write.ports)) for each in (write.match, *write.seats))
            if len(write.seats) > CAPACITY:
                yield f"revision {write.revision}: {write.name} gave {len(write.seats)} seats, and has {CAPACITY}"
            if before.in_match and before.match != write.match:
                yield f"revision {write.revision}: {write.name} went to {write.match} during {before.match}"
    if _saw_everything(evidence):
        for match, answer in evidence.answers.items():
            if (match, answer) not in stored:
                yield f"{match} was told {answer.server} at {answer.node} {list(answer.ports)}, which no write gave it"


def _reclaims(evidence: Evidence) -> dict[int, ServerWrite]:
    """The writes that shut down a match that nobody had claimed in time, by revision."""
    claimed = {(write.name, write.match) for _, write in _steps(evidence) if write.in_match and write.claimed}
    return {
        write.revision: write
        for before, write in _steps(evidence)
        if before.in_match and before.needs_claim and write.state == "Shutdown" and write.ended != before.match
        if (before.name, before.match) not in claimed
        if write.seen - evidence.asked_at.get(before.match, write.seen) >= CLAIM_SECONDS
    }


def _unreclaimed(evidence: Evidence) -> Iterator[str]:
    for server in _final_servers(evidence).values() if _saw_everything(evidence) else ():
        if server.in_match and server.needs_claim and not server.claimed:
            yield f"{server.name} stayed Allocated for {server.match}, which nobody claimed"


def _ended_matches(evidence: Evidence) -> Iterator[str]:
    playing: dict[str, str] = {}
    reclaims = _reclaims(evidence)
    for change in evidence.changes:
        if isinstance(change, PodRemoval) and change.name in playing:
            yield f"revision {change.revision}: the Pod of {change.name} was removed during {playing[change.name]}"
        elif isinstance(change, ServerWrite) and change.in_match:
            playing[change.name] = change.match
        elif isinstance(change, ServerWrite) and change.name in playing:
            match = playing.pop(change.name)
            if (not match or change.ended != match) and change.revision not in reclaims:
                fate = "was deleted" if change.deleting else f"became {change.state}"
                yield f"revision {change.revision}: {change.name} {fate} during {match}, and not by its game"


def _lost_seats(evidence: Evidence) -> Iterator[str]:
    for before, write in _steps(evidence):
        if before.in_match and write.in_match and (lost := set(before.seats) - set(write.seats)):
            yield f"revision {write.revision}: {min(lost)} lost its seat on {write.name}"


def _reported_late_writes(evidence: Evidence) -> set[tuple[str, int]]:
    """The grants that a replaced leader's held writes made, that no caller was told, and that Muster then marked."""
    late = [
        (request, write)
        for request, write in _grants(evidence)
        if any(write.revision in span for span in evidence.late_revisions)
        and request in evidence.answers
        and evidence.answers[request].server != write.name
    ]
    marked = {
        (request, write.name)
        for _, write in _steps(evidence)
        if write.in_match and write.undelivered
        for request in (write.match, *write.seats)
    }
    return {(request, write.revision) for request, write in late if (request, write.name) in marked}


def _leaks(evidence: Evidence) -> Iterator[str]:
    first: dict[str, ServerWrite] = {}
    reported = _reported_late_writes(evidence)
    reclaimed_at = {(write.match, write.name): revision for revision, write in _reclaims(evidence).items()}
    for request, write in _grants(evidence):
        if (request, write.revision) in reported:
            continue
        # An id is forgotten with its match, so a caller that is still asking rightly gets another server.
        if request in first and reclaimed_at.get((request, first[request].name), math.inf) < write.revision:
            del first[request]
        earlier = first.setdefault(request, write)
        if earlier is not write:
            yield (
                f"revision {write.revision}: {request} took {write.name}, "
                f"and had taken {earlier.name} at revision {earlier.revision}"
            )
        elif request not in evidence.answers and request not in evidence.unanswered:
            yield f"revision {write.revision}: {write.name} was allocated for no caller"


def _matches_on_bad_nodes(evidence: Evidence) -> Iterator[str]:
    for request, write in _grants(evidence):
        for node in evidence.bad_nodes:
            if write.node == node.name and node.first_revision < write.revision <= node.last_revision:
                yield f"revision {write.revision}: {request} started on {node.name}, which had failed"


def _bystander_waits(evidence: Evidence) -> Iterator[str]:
    for fault in evidence.broken_neighbours:
        served = (moment for moment in evidence.bystander_served_at if fault.began < moment < fault.ended)
        longest = max(later - earlier for earlier, later in pairwise((fault.began, *served, fault.ended)))
        if longest > MAX_BYSTANDER_WAIT_SECONDS:
            yield f"during {fault.kind}, the bystander got no server for {longest:.1f} s"


def _ports_of(write: ServerWrite) -> set[tuple[str, int]]:
    """A deleted server's Pod may be gone, and its ports free, while the server waits to be counted."""
    return {(write.node, port) for port in write.ports if write.node and not write.deleting}


def _shared_ports(evidence: Evidence) -> Iterator[str]:
    holders: dict[tuple[str, int], set[str]] = {}
    for before, write in _steps(evidence):
        for place in _ports_of(before) - _ports_of(write):
            holders[place].discard(write.name)
        for node, port in _ports_of(write) - _ports_of(before):
            if others := holders.setdefault((node, port), set()):
                yield f"revision {write.revision}: {write.name} got port {port} of {node}, which {min(others)} has"
            others.add(write.name)


def _wrong_totals(evidence: Evidence) -> Iterator[str]:
    """The Fleet's total may lag, but never falls and never runs ahead."""
    starts, started, last = {start.revision for start in _starts(evidence)}, 0, 0
    for change in evidence.changes:
        if isinstance(change, ServerWrite):
            started += change.revision in starts
        elif isinstance(change, TotalWrite):
            if not last <= change.total <= started:
                yield f"revision {change.revision}: the total went from {last} to {change.total}, of {started} stored"
            last = change.total


def _wrong_final_counts(evidence: Evidence) -> Iterator[str]:
    if not evidence.ending or not _saw_everything(evidence):
        return
    states = Counter(server.state for server in _final_servers(evidence).values() if not server.deleting)
    counted = {
        "totalAllocations": len(_starts(evidence)),
        "replicas": states.total() - states["Shutdown"],
        "readyReplicas": states["Ready"],
        "allocatedReplicas": states["Allocated"],
    }
    for name, count in counted.items():
        if evidence.ending.status[name] != count:
            yield f"the Fleet's {name} ended at {evidence.ending.status[name]}, and etcd's history gives {count}"


def _unrecovered(evidence: Evidence) -> Iterator[str]:
    if not (ending := evidence.ending) or not _saw_everything(evidence):
        return
    servers = _final_servers(evidence)
    if len(servers) != ending.replicas:
        yield f"the fleet ended with {len(servers)} servers instead of {ending.replicas}"
    for server in servers.values():
        if server.deleting or server.state not in ("Ready", "Allocated"):
            yield f"{server.name} stayed {'in deletion' if server.deleting else server.state}"
    for name in sorted(ending.pods ^ servers.keys()):
        yield f"{name} ended as {'a Pod without a server' if name in ending.pods else 'a server without a Pod'}"


def _exercised(evidence: Evidence) -> dict[str, int]:
    """Count the situations that the checks need. A run in which one never happened is inconclusive."""
    steps = list(_steps(evidence))
    ends = Counter(write.state for before, write in steps if before.in_match and not write.in_match)
    places = Counter(place for before, write in steps for place in _ports_of(write) - _ports_of(before))
    return {
        "matches_ended_by_reuse": ends["Ready"],
        "matches_ended_by_shutdown": ends["Shutdown"] - len(_reclaims(evidence)),
        "unclaimed_servers_taken_back": len(_reclaims(evidence)),
        "claimed_matches": len({write.match for _, write in steps if write.in_match and write.claimed}),
        "idle_servers_retired": sum(before.state == "Ready" and write.state == "Shutdown" for before, write in steps),
        "rollouts": max(len(evidence.builds) - 1, 0),
        "ports_given_again": places.total() - len(places),
        "retries": sum(count for outcome, count in evidence.attempts.items() if outcome not in ("200", "429")),
        "seats_on_shared_servers": sum(write.match == SHARED for _, write in _grants(evidence)),
        **{f"answers_through_{door}": evidence.answers_by_door[door] for door in DOORS},
    }


def _blind_spots(evidence: Evidence, allocations: int, exercised: dict[str, int]) -> Iterator[str]:
    if not evidence.ending:
        yield "the cluster's final state was not seen"
    elif not _saw_everything(evidence):
        yield "etcd's history does not lead to the servers that the API server listed at the end"
    if len(evidence.answers) < allocations:
        yield f"only {len(evidence.answers):,} of {allocations:,} allocations were made"
    if evidence.unanswered:
        yield f"{len(evidence.unanswered)} requests never got an answer"
    effective = {injection.kind for injection in evidence.injections if injection.effect}
    if missing := [kind for kind in Kind if kind not in effective]:
        yield f"these faults never took effect: {', '.join(missing)}"
    if idle := [name for name, count in exercised.items() if not count]:
        yield f"the run had no {', '.join(idle)}"
