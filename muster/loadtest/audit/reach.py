"""Which checks the audit cannot make when a studio's own program makes the load, and why."""

from muster.loadtest.audit.findings import Check
from muster.loadtest.audit.scene import is_blind
from muster.loadtest.recording.evidence import Evidence, Expectations

_WITHOUT_REPLIES = {
    Check.DOUBLE_ALLOCATION: "only the callers know which server each was given",
    Check.LEAKED_SERVER: "only the callers know whether a reply arrived",
    Check.FALSE_REFUSAL: "a refusal leaves no trace in the cluster",
    Check.UNSTORED_ALLOCATION: "the audit was told of no reply",
}
_SHARED = "with --shared-servers, the audit does not know which seats a call asked for"


def out_of_reach(evidence: Evidence, expectations: Expectations) -> dict[Check, str]:
    if not expectations.external:
        return {}
    reasons = {}
    if is_blind(evidence, expectations):
        reasons = dict.fromkeys(_WITHOUT_REPLIES, _SHARED) if evidence.calls else dict(_WITHOUT_REPLIES)
    elif expectations.other_callers:
        reasons[Check.LEAKED_SERVER] = "with --other-callers, a leaked server looks like another caller's"
    if expectations.shared_servers:
        reasons[Check.OVERBOOKED_SERVER] = _SHARED
        reasons[Check.ALLOCATED_AGAIN] = "with --shared-servers, that is intended"
    if not evidence.total:
        reasons[Check.WRONG_FLEET_TOTAL] = _why_no_total(evidence, expectations)
    return reasons


def _why_no_total(evidence: Evidence, expectations: Expectations) -> str:
    if not expectations.total_grace:
        return "--total-grace is 0"
    if evidence.began_late or expectations.other_callers:
        return "the total has a known start only if the audit begins before all of the load"
    return "the Fleet has no total that could be read"
