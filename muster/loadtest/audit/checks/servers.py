"""Checks the calls that take a whole server. Each allocation must have exactly one write and one caller."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from muster.loadtest.audit.findings import Check, Finding
from muster.loadtest.audit.scene import Scene, tickets_of
from muster.loadtest.recording.evidence import Call, Outcome


def shared_matches(scene: Scene) -> Iterator[Finding]:
    """The allocator wrote over a running match."""
    for match in scene.matches:
        holders = scene.holders(match)
        if len(holders) > 1:
            message = f"{match.server} was given to {len(holders)} callers without turning Ready in between"
        elif holders and holders[0].ticket != match.start.ticket:
            message = f"{match.server} was given to a caller while it was already Allocated"
        else:
            continue
        yield Finding(Check.DOUBLE_ALLOCATION, match.server, tickets_of(holders), message)


def second_allocations(scene: Scene) -> Iterator[Finding]:
    """The same, from the cluster alone: every allocation writes its time on the server."""
    for history in scene.window.histories:
        again = sum(
            before.state == after.state == ALLOCATED and before.allocated_at != after.allocated_at
            for before, after in pairwise(history.sightings)
        )
        if again:
            message = f"{history.name} was allocated {again} more times during a match (if intended: --shared-servers)"
            yield Finding(Check.ALLOCATED_AGAIN, history.name, (), message)


def unstored_replies(scene: Scene) -> Iterator[Finding]:
    """The allocator named a server that it never wrote for that call."""
    taken = {match.server for match in scene.matches if match.earlier or match.tickets}
    unstored: defaultdict[str, list[Call]] = defaultdict(list)
    for call in scene.unstored_replies():
        unstored[call.server].append(call)
    for server, calls in unstored.items():
        if len(calls) > 1 or server in taken:
            message = f"{server} was given to {len(calls) + (server in taken)} callers, {len(calls)} with no write"
            yield Finding(Check.DOUBLE_ALLOCATION, server, tickets_of(calls), message)
        else:
            which = "from the time of that call" if scene.expectations.external else "with that call's metadata"
            message = f"{server} was named in a reply, but the fleet holds no allocation {which}"
            yield Finding(Check.UNSTORED_ALLOCATION, server, tickets_of(calls), message)


def leaks(scene: Scene) -> Iterator[Finding]:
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
        yield Finding(Check.LEAKED_SERVER, match.server, tickets_of(writers), message)
