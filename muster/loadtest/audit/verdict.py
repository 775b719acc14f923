"""The audit: a pure function from what callers were told and what the cluster stored to a verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from muster.loadtest.audit.checks.endings import early_endings
from muster.loadtest.audit.checks.refusals import false_refusals
from muster.loadtest.audit.checks.seats import seat_faults
from muster.loadtest.audit.checks.servers import leaks, shared_matches, unstored_replies
from muster.loadtest.audit.checks.total import wrong_total
from muster.loadtest.audit.findings import Check, Finding, Verdict
from muster.loadtest.audit.scene import Scene
from muster.loadtest.audit.timeline import allocations_in
from muster.loadtest.recording.evidence import Evidence, Expectations, Outcome


@dataclass(frozen=True)
class Audit:
    findings: Sequence[Finding]
    doubts: Sequence[str]
    calls: Mapping[Outcome, int]
    servers: Mapping[str, int]
    skipped: frozenset[Check] = frozenset()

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
    scenes = [Scene.of(evidence, expectations, window) for window in evidence.windows]
    handing_out = (seat_faults,) if expectations.shared else (shared_matches, unstored_replies, leaks)
    checks = (*handing_out, early_endings, false_refusals)
    findings = [finding for check in checks for scene in scenes for finding in check(scene)]
    outcomes = Counter(call.outcome for call in evidence.calls.values())
    servers = _server_totals(evidence, scenes)
    skipped = {Check.DOUBLE_ALLOCATION if expectations.shared else Check.OVERBOOKED_SERVER}
    return Audit(
        findings=[*findings, *wrong_total(evidence, expectations)],
        doubts=[
            *evidence.missing_calls,
            *evidence.missing_changes,
            *evidence.mishaps,
            *_unseen(evidence, outcomes),
            *_unplayed(evidence, expectations, servers),
        ],
        calls={outcome: outcomes[outcome] for outcome in Outcome},
        servers=servers,
        skipped=frozenset(skipped if evidence.total else skipped | {Check.WRONG_FLEET_TOTAL}),
    )


def _unseen(evidence: Evidence, outcomes: Mapping[Outcome, int]) -> Iterator[str]:
    unseen = sum(not any(window.covers(call) for window in evidence.windows) for call in evidence.calls.values())
    if unseen:
        yield f"{unseen} calls were made while the cluster was not being watched"
    if abandoned := outcomes[Outcome.ABANDONED]:
        yield f"{abandoned} calls were still unanswered when the run ended"
    if not outcomes[Outcome.ALLOCATED]:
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
