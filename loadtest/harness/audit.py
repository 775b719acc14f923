"""The audit: a pure function from what callers were told and what the cluster stored to a verdict."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate

from ansible_collections.muster.agones.plugins.module_utils._rules.states import ALLOCATED, BROKEN
from loadtest.harness.evidence import Call, Evidence, Expectations, Outcome, Sighting, Window
from loadtest.harness.timeline import Match, ReadySpell, matches_of, ready_spells_of, written_after

# Covers the error in mapping two workers' clocks onto ours.
_CLOCK_SLACK = 0.25


class Check(StrEnum):
    DOUBLE_ALLOCATION = "double_allocation"
    REMOVED_WHILE_ALLOCATED = "removed_while_allocated"
    LEAKED_SERVER = "leaked_server"
    FALSE_REFUSAL = "false_refusal"
    UNSTORED_ALLOCATION = "unstored_allocation"


class Verdict(StrEnum):
    PASSED = "passed"
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    check: Check
    server: str
    tickets: tuple[str, ...]
    message: str


@dataclass(frozen=True)
class Audit:
    findings: Sequence[Finding]
    doubts: Sequence[str]
    calls: Mapping[Outcome, int]
    servers: Mapping[str, int]

    @property
    def verdict(self) -> Verdict:
        if self.findings:
            return Verdict.FAILED
        return Verdict.INCONCLUSIVE if self.doubts else Verdict.PASSED


@dataclass(frozen=True)
class _Scene:
    """One window, read for the checks."""

    evidence: Evidence
    expectations: Expectations
    window: Window
    matches: Sequence[Match]
    spells: Sequence[ReadySpell]

    def covered(self, outcome: Outcome) -> list[Call]:
        return [call for call in self.evidence.calls.values() if call.outcome is outcome and self.window.covers(call)]

    def writers(self, match: Match) -> list[Call]:
        return [self.evidence.calls[ticket] for ticket in match.tickets if ticket in self.evidence.calls]

    def holders(self, match: Match) -> list[Call]:
        return [call for call in self.writers(match) if call.server == match.server]

    def unstored_replies(self) -> list[Call]:
        stored = {call.ticket for match in self.matches for call in self.holders(match)}
        return [call for call in self.covered(Outcome.ALLOCATED) if call.ticket not in stored]


def audit(evidence: Evidence, expectations: Expectations) -> Audit:
    """A finding is reported only when the evidence proves it. What it leaves open is a doubt."""
    scenes = [_scene(evidence, expectations, window) for window in evidence.windows]
    checks = (_shared_matches, _unstored_replies, _removals, _leaks, _false_refusals)
    outcomes = Counter(call.outcome for call in evidence.calls.values())
    return Audit(
        findings=[finding for check in checks for scene in scenes for finding in check(scene)],
        doubts=[*evidence.missing_calls, *evidence.missing_changes, *_doubts(evidence, outcomes)],
        calls={outcome: outcomes[outcome] for outcome in Outcome},
        servers=_server_totals(evidence, scenes),
    )


def _scene(evidence: Evidence, expectations: Expectations, window: Window) -> _Scene:
    matches = [match for history in window.histories for match in matches_of(history, window)]
    spells = [spell for history in window.histories for spell in ready_spells_of(history)]
    return _Scene(evidence, expectations, window, matches, spells)


def _tickets(calls: Sequence[Call]) -> tuple[str, ...]:
    return tuple(call.ticket for call in calls)


def _shared_matches(scene: _Scene) -> Iterator[Finding]:
    """The allocator wrote over a running match."""
    for match in scene.matches:
        holders = scene.holders(match)
        if len(holders) > 1:
            message = f"{match.server} was given to {len(holders)} callers without turning Ready in between"
        elif holders and holders[0].ticket != match.start.ticket:
            message = f"{match.server} was given to a caller while it was already Allocated"
        else:
            continue
        yield Finding(Check.DOUBLE_ALLOCATION, match.server, _tickets(holders), message)


def _unstored_replies(scene: _Scene) -> Iterator[Finding]:
    """The allocator named a server that it never wrote for that call."""
    taken = {match.server for match in scene.matches if match.earlier or match.tickets}
    unstored: defaultdict[str, list[Call]] = defaultdict(list)
    for call in scene.unstored_replies():
        unstored[call.server].append(call)
    for server, calls in unstored.items():
        if len(calls) > 1 or server in taken:
            message = f"{server} was given to {len(calls) + (server in taken)} callers, {len(calls)} with no write"
            yield Finding(Check.DOUBLE_ALLOCATION, server, _tickets(calls), message)
        else:
            message = f"{server} was named in a reply, but the fleet holds no allocation with that call's metadata"
            yield Finding(Check.UNSTORED_ALLOCATION, server, _tickets(calls), message)


def _removals(scene: _Scene) -> Iterator[Finding]:
    for match in scene.matches:
        holders = scene.holders(match)
        if not holders or match.end is None or not _is_removal(match.end):
            continue
        # The longest that the match can have lasted, so that lag never makes a full match look short.
        lasted = match.end.seen - holders[0].sent
        if 0 < scene.expectations.match_seconds <= lasted:
            continue
        fate = "marked for deletion" if match.end.state == ALLOCATED else match.end.state
        message = f"{match.server} was {fate} within {lasted:.1f} s of being given to a caller"
        yield Finding(Check.REMOVED_WHILE_ALLOCATED, match.server, _tickets(holders), message)


def _is_removal(sighting: Sighting) -> bool:
    return sighting.leaving or sighting.state in BROKEN


def _leaks(scene: _Scene) -> Iterator[Finding]:
    # A write without the call's metadata still reached its caller. Another check reports that one.
    unstored = {call.server for call in scene.unstored_replies()}
    for match in scene.matches:
        writers = scene.writers(match)
        if match.earlier or scene.holders(match) or any(call.outcome is Outcome.ABANDONED for call in writers):
            continue
        if writers:
            told = f"was given {writers[0].server}" if writers[0].server else f"ended as {writers[0].outcome}"
            message = f"{match.server} was Allocated for a call that {told}"
        elif scene.expectations.other_callers or scene.evidence.missing_calls or match.server in unstored:
            continue
        else:
            message = f"{match.server} turned Allocated for no call of this run (if others allocate: --other-callers)"
        yield Finding(Check.LEAKED_SERVER, match.server, _tickets(writers), message)


def _false_refusals(scene: _Scene) -> Iterator[Finding]:
    grace = scene.expectations.ready_grace
    spells = [spell for spell in scene.spells if spell.start.node not in scene.evidence.closing_nodes]
    offers = sorted((spell.start.seen + grace, _free_until(spell, scene), spell.server) for spell in spells)
    # For each start, the server that stayed free the longest among those free by then.
    longest = list(accumulate(((until, server) for _, until, server in offers), max))
    refused: defaultdict[str, list[Call]] = defaultdict(list)
    for call in scene.covered(Outcome.REFUSED):
        if index := bisect_right(offers, call.sent, key=lambda offer: offer[0]):
            until, server = longest[index - 1]
            if call.answered <= until:
                refused[server].append(call)
    for server, calls in refused.items():
        message = f"{server} stayed Ready while {len(calls)} calls were refused for lack of capacity"
        yield Finding(Check.FALSE_REFUSAL, server, _tickets(calls), message)


def _free_until(spell: ReadySpell, scene: _Scene) -> float:
    """A server is stored as Ready a little longer than it is free: a write may be on its way."""
    end = spell.end
    if end is None:
        return scene.window.closed - _CLOCK_SLACK
    if end.state == ALLOCATED and end.ticket != spell.start.ticket and (taker := scene.evidence.calls.get(end.ticket)):
        return taker.sent - _CLOCK_SLACK
    return written_after(end, scene.window) - scene.expectations.ready_grace


def _doubts(evidence: Evidence, outcomes: Mapping[Outcome, int]) -> Iterator[str]:
    unseen = sum(not any(window.covers(call) for window in evidence.windows) for call in evidence.calls.values())
    if unseen:
        yield f"{unseen} calls were made while the cluster was not being watched"
    if abandoned := outcomes[Outcome.ABANDONED]:
        yield f"{abandoned} calls were still unanswered when the run ended"
    if not outcomes[Outcome.ALLOCATED]:
        yield "no call received a server: check --host, and that the fleet has Ready servers"


def _server_totals(evidence: Evidence, scenes: Sequence[_Scene]) -> dict[str, int]:
    received = [match for scene in scenes for match in scene.matches if scene.holders(match)]
    retired = [spell.end.version for scene in scenes for spell in scene.spells if spell.end and spell.end.leaving]
    first, last = min(retired, default=0), max(retired, default=0)
    return {
        "received": len({call.server for call in evidence.calls.values() if call.server}),
        "reused": sum(count > 1 for count in Counter(match.server for match in received).values()),
        "allocated_before": sum(match.earlier for scene in scenes[:1] for match in scene.matches),
        "retired_idle": len(retired),
        "received_during_scale_down": sum(first < match.start.version < last for match in received),
    }
