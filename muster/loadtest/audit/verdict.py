"""The audit: a pure function from what callers were told and what the cluster stored to a verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from muster.loadtest.audit.checks.endings import early_endings, unreclaimed_servers
from muster.loadtest.audit.checks.refusals import false_refusals
from muster.loadtest.audit.checks.seats import seat_faults
from muster.loadtest.audit.checks.servers import leaks, second_allocations, shared_matches, unstored_replies
from muster.loadtest.audit.checks.total import wrong_total
from muster.loadtest.audit.excuses import excuse
from muster.loadtest.audit.findings import Check, Finding, Verdict
from muster.loadtest.audit.pairing import with_tickets
from muster.loadtest.audit.reach import out_of_reach
from muster.loadtest.audit.scene import Scene, is_blind
from muster.loadtest.audit.timeline import allocations_in
from muster.loadtest.recording.evidence import Evidence, Expectations, Outcome


@dataclass(frozen=True)
class Audit:
    findings: Sequence[Finding]
    doubts: Sequence[str]
    calls: Mapping[Outcome, int]
    servers: Mapping[str, int]
    checks: Sequence[Check]
    """Those that belong in this run's report."""
    skipped: Mapping[Check, str] = field(default_factory=dict)
    """Why each could not be made. One that does not apply to the run has no reason."""
    excused: Sequence[Finding] = ()
    """What the run's own fault explains."""

    @property
    def verdict(self) -> Verdict:
        if self.findings:
            return Verdict.FAILED
        return Verdict.INCONCLUSIVE if self.doubts else Verdict.PASSED

    def verdict_of(self, check: Check) -> Verdict:
        if any(finding.check is check for finding in self.findings):
            return Verdict.FAILED
        if check in self.skipped:
            return Verdict.SKIPPED
        return Verdict.INCONCLUSIVE if self.doubts else Verdict.PASSED


def audit(evidence: Evidence, expectations: Expectations) -> Audit:
    """A finding is reported only when the evidence proves it. What it leaves open is a doubt."""
    blind, unmade = is_blind(evidence, expectations), out_of_reach(evidence, expectations)
    if expectations.external and not blind:
        evidence = with_tickets(evidence)
    scenes = [Scene.of(evidence, expectations, window) for window in evidence.windows]
    handing_out = (seat_faults,) if expectations.shared else (shared_matches, unstored_replies, leaks)
    checks = (*handing_out, early_endings, unreclaimed_servers, false_refusals, second_allocations)
    # With tickets, double_allocation finds all that allocated_again would.
    listed = [check for check in Check if expectations.external or check is not Check.ALLOCATED_AGAIN]
    if not any(match.latest and match.latest.claim for scene in scenes for match in scene.matches):
        listed.remove(Check.UNRECLAIMED_SERVER)
    found = [finding for check in checks for scene in scenes for finding in check(scene)]
    found = [finding for finding in found if finding.check in listed and finding.check not in unmade]
    findings, excused = excuse(found, evidence, scenes)
    outcomes = Counter(call.outcome for call in evidence.calls.values())
    servers = _server_totals(evidence, scenes)
    skipped = {Check.DOUBLE_ALLOCATION if expectations.shared else Check.OVERBOOKED_SERVER}
    if not evidence.total:
        skipped.add(Check.WRONG_FLEET_TOTAL)
    return Audit(
        findings=[*findings, *wrong_total(evidence, expectations)],
        doubts=[
            *evidence.missing_calls,
            *evidence.missing_changes,
            *evidence.mishaps,
            *_unseen(evidence, outcomes),
            *_unserved(outcomes, servers, blind=blind),
            *_unplayed(evidence, expectations, servers),
        ],
        calls={outcome: outcomes[outcome] for outcome in Outcome},
        servers=servers,
        checks=listed,
        skipped=dict.fromkeys(skipped, "") | unmade,
        excused=excused,
    )


def _unseen(evidence: Evidence, outcomes: Mapping[Outcome, int]) -> Iterator[str]:
    unseen = sum(not any(window.covers(call) for window in evidence.windows) for call in evidence.calls.values())
    if unseen:
        yield f"{unseen} calls were made while the cluster was not being watched"
    if abandoned := outcomes[Outcome.ABANDONED]:
        yield f"{abandoned} calls were still unanswered when the run ended"


def _unserved(outcomes: Mapping[Outcome, int], servers: Mapping[str, int], *, blind: bool) -> Iterator[str]:
    if blind and not servers["matches_started"]:
        yield "no match started while the audit watched: check --fleet, and that the load ran"
    elif not blind and not outcomes[Outcome.ALLOCATED]:
        yield "no call received a server: check --host, and that the fleet has Ready servers"


def _unplayed(evidence: Evidence, expectations: Expectations, servers: Mapping[str, int]) -> Iterator[str]:
    """A run proves nothing if the situation that its scenario is about never arose."""
    if expectations.ends_matches and not expectations.retires and not evidence.ended:
        yield "no match was ended: run for longer than --hold-seconds"
    elif expectations.reuses and not servers["reused"]:
        yield "no server was allocated a second time: run for longer, or on a smaller fleet"
    if expectations.retires and not servers["received_during_scale_down"]:
        yield "no allocation fell between two retirements of idle servers: use a larger fleet, or another rate"
    if expectations.shared and servers["received"] == sum(bool(call.server) for call in evidence.calls.values()):
        yield "no server was given to a second caller: make more calls, and check the capacity of --seats"


def _server_totals(evidence: Evidence, scenes: Sequence[Scene]) -> dict[str, int]:
    received = [match for scene in scenes for match in scene.matches if scene.holders(match)]
    retired = [spell.end.version for scene in scenes for spell in scene.spells if spell.end and spell.end.leaving]
    first, last = min(retired, default=0), max(retired, default=0)
    return {
        "received": len({call.server for call in evidence.calls.values() if call.server}),
        "reused": sum(count > 1 for count in Counter(match.server for match in received).values()),
        "allocated_before": sum(match.earlier for scene in scenes[:1] for match in scene.matches),
        "matches_started": sum(map(allocations_in, evidence.windows)),
        "matches_ended": len(evidence.ended),
        "retired_idle": len(retired),
        "received_during_scale_down": sum(first < match.start.version < last for match in received),
    }
