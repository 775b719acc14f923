"""Matches that ended when neither their game nor the test should have ended them."""

from collections.abc import Iterator

from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED, BROKEN
from muster.loadtest.audit.findings import Check, Finding
from muster.loadtest.audit.scene import Scene, tickets_of
from muster.loadtest.audit.timeline import written_after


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
