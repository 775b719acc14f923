"""Tells the findings that the run's own fault explains from those that it does not."""

from collections.abc import Sequence

from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import BROKEN
from muster.loadtest.audit.findings import Check, Finding
from muster.loadtest.audit.scene import Scene, tickets_of
from muster.loadtest.audit.timeline import CLOCK_SLACK, may_be_written_in
from muster.loadtest.recording.evidence import Damage, Evidence, Outcome


def excuse(
    findings: Sequence[Finding], evidence: Evidence, scenes: Sequence[Scene]
) -> tuple[list[Finding], list[Finding]]:
    """Returns the findings that stand, and those that are excused."""
    if not (damage := evidence.damage):
        return list(findings), []
    destroyed = _destroyed_matches(damage, scenes)
    # A killed allocator loses only the replies that it owed at that moment.
    until = damage.began if damage.killed_allocator else damage.healed
    cut_off = {
        call.ticket
        for call in evidence.calls.values()
        if call.outcome is Outcome.FAILED
        and call.sent - CLOCK_SLACK <= until
        and damage.asked <= call.answered + CLOCK_SLACK
    }
    # A studio's matchmaker may try again and succeed, so that the first server is left without a failed call.
    retried = {
        match.server
        for scene in scenes
        for match in scene.matches
        if scene.expectations.external and not match.tickets
        if may_be_written_in(match.start, scene.window, damage.asked, until)
    }
    allowance = len(cut_off) if damage.killed_allocator else damage.lost_replies
    standing: list[Finding] = []
    excused: list[Finding] = []
    for finding in findings:
        explained = finding.check is Check.REMOVED_WHILE_ALLOCATED and (finding.server, finding.tickets) in destroyed
        if finding.check is Check.LEAKED_SERVER:
            replies = finding.surplus or len(finding.tickets) or 1
            if finding.surplus:
                explained = replies <= len(cut_off)
            else:
                explained = cut_off.issuperset(finding.tickets) if finding.tickets else finding.server in retried
            if explained := explained and replies <= allowance:
                allowance -= replies
        (excused if explained else standing).append(finding)
    return standing, excused


def _destroyed_matches(damage: Damage, scenes: Sequence[Scene]) -> set[tuple[str, tuple[str, ...]]]:
    """A fault makes a server fail. Any other ending, such as a plain Shutdown, has another cause."""
    return {
        (match.server, tickets_of(scene.holders(match)))
        for scene in scenes
        for match in scene.matches
        if match.end and match.end.state in BROKEN and match.end.seen >= damage.asked
        if match.server == damage.server or (damage.node and match.start.node == damage.node)
    }
