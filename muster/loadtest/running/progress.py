"""The audit of a run that is still going on. It reports only what later evidence cannot take back."""

from collections.abc import Mapping
from dataclasses import dataclass

from muster.loadtest.audit.findings import Check
from muster.loadtest.audit.verdict import audit
from muster.loadtest.recording.evidence import Evidence
from muster.loadtest.reports.data import check_report
from muster.loadtest.reports.format import CheckResult
from muster.loadtest.settings import Settings

# These need every call that is still in flight, the state of the nodes, or the Fleet's final total.
_AT_THE_END = frozenset({Check.FALSE_REFUSAL, Check.WRONG_FLEET_TOTAL})
# What a fault explains is known only once it has healed.
_EXCUSABLE = frozenset({Check.REMOVED_WHILE_ALLOCATED, Check.LEAKED_SERVER})


@dataclass(frozen=True)
class Progress:
    calls: Mapping[str, int]
    matches_started: int
    checks: Mapping[str, CheckResult]
    """One that is inconclusive has found nothing so far."""
    postponed: frozenset[Check]


def progress_of(evidence: Evidence, settings: Settings) -> Progress:
    """`evidence` must say that calls are missing."""
    result = audit(evidence, settings.expectations)
    postponed = _AT_THE_END | _EXCUSABLE if settings.fault else _AT_THE_END
    if settings.other_callers and not evidence.calls:
        # The first reply that a locustfile tells of may yet show that a match was another caller's.
        postponed |= {Check.REMOVED_WHILE_ALLOCATED}
    # The total is never read before the end, so only the final audit can say whether it is skipped.
    unmade = {check for check, reason in result.skipped.items() if reason} - {Check.WRONG_FLEET_TOTAL}
    return Progress(
        calls={outcome.value: count for outcome, count in result.calls.items()},
        matches_started=result.servers["matches_started"],
        checks={check.value: check_report(result, check) for check in result.checks},
        postponed=postponed - unmade,
    )
