"""Compares the Fleet's total of allocations with the audit's own count."""

from collections.abc import Iterator

from muster.loadtest.audit.findings import Check, Finding
from muster.loadtest.audit.timeline import allocations_in
from muster.loadtest.recording.evidence import Evidence, Expectations, Outcome


def wrong_total(evidence: Evidence, expectations: Expectations) -> Iterator[Finding]:
    if (total := evidence.total) is None:
        return
    rise, seen = total.after - total.before, sum(map(allocations_in, evidence.windows))
    # What the audit missed can only make its own count too low.
    saw_all = not (evidence.missing_changes or evidence.missing_calls) and all(
        call.outcome is not Outcome.ABANDONED for call in evidence.calls.values()
    )
    if rise < seen - total.late or (rise > seen and saw_all):
        patience = f", even after {expectations.total_grace:g} s" if rise < seen else ""
        message = f"the Fleet's total rose by {rise}, but its servers turned Allocated {seen} times{patience}"
        yield Finding(Check.WRONG_FLEET_TOTAL, "", (), message)
