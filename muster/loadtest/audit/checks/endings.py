"""Matches that ended when nothing should have ended them, and those that a limit should have ended."""

from collections.abc import Iterator

from ansible_collections.muster.agones.plugins.module_utils._rules.matches.hearing import DEFAULT_GRACE_SECONDS
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import Ending
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED, BROKEN
from muster.loadtest.audit.findings import Check, Finding
from muster.loadtest.audit.scene import Scene, tickets_of
from muster.loadtest.audit.timeline import CLOCK_SLACK, Match, written_after
from muster.loadtest.recording.evidence import Sighting

_RECLAIM_SECONDS = 2 * DEFAULT_GRACE_SECONDS


def early_endings(scene: Scene) -> Iterator[Finding]:
    latest = {match.server: match for match in scene.matches if scene.holders(match)}
    for match in scene.matches:
        holders, end = scene.holders(match), match.end
        if end is None or not (holders or (scene.is_blind and not match.earlier)):
            continue
        if holders and holders[0].ticket in scene.evidence.ended:
            continue
        # The longest that the match can have lasted, so that lag never makes a full match look short.
        began = holders[0].sent if holders else max(written_after(match.start, scene.window), scene.window.opened)
        lasted = end.seen - began
        if end.deadline:
            if problem := _wrongly_reclaimed(match, end, lasted):
                yield Finding(Check.REMOVED_WHILE_ALLOCATED, match.server, tickets_of(holders), problem)
            continue
        if 0 < scene.expectations.match_seconds <= lasted:
            continue
        if end.leaving or end.state in BROKEN:
            fate = "marked for deletion" if end.state == ALLOCATED else end.state
            message = f"{match.server} was {fate} within {lasted:.1f} s of being given to a caller"
            if scene.expectations.external and not scene.expectations.match_seconds:
                message += " (if games end by themselves: --match-seconds)"
            yield Finding(Check.REMOVED_WHILE_ALLOCATED, match.server, tickets_of(holders), message)
        elif scene.expectations.ends_matches:
            message = f"{match.server} turned {end.state} though its match had not been ended"
            if latest[match.server] is match:
                yield Finding(Check.REMOVED_WHILE_ALLOCATED, match.server, tickets_of(holders), message)
            else:
                message += ", and was given to another caller"
                yield Finding(Check.DOUBLE_ALLOCATION, match.server, tickets_of(holders), message)


def _wrongly_reclaimed(match: Match, end: Sighting, lasted: float) -> str:
    """A deadline that the operator has set is no accident."""
    if end.deadline != Ending.UNCLAIMED:
        return ""
    if match.is_claimed:
        return f"{match.server} was shut down as unclaimed, though it had been claimed"
    if not (claim := match.latest and match.latest.claim):
        return f"{match.server} was shut down as unclaimed, though it needed no claim"
    if lasted + CLOCK_SLACK < claim.seconds:
        return f"{match.server} was shut down as unclaimed within {lasted:.1f} s, and had {claim.seconds} s"
    return ""


def unreclaimed_servers(scene: Scene) -> Iterator[Finding]:
    for match in scene.matches:
        last = match.latest
        if match.end or match.is_claimed or not last or not last.claim or last.node in scene.evidence.unfit_nodes:
            continue
        # A fault starts the controller's grace again.
        since = max(last.seen, scene.evidence.damage.healed if scene.evidence.damage else last.seen)
        if (late := scene.window.closed - since - last.claim.seconds) > _RECLAIM_SECONDS:
            message = f"{match.server} was never claimed, and was still Allocated {late:.0f} s after its limit"
            yield Finding(Check.UNRECLAIMED_SERVER, match.server, tickets_of(scene.holders(match)), message)
