"""Ties a studio's own calls to the allocations that they caused.

Those calls store no ticket, since a matchmaker may stand between them and the allocator. So each reply is paired with
a match of the server that it named, begun while the call was open. The checks then see the tickets as if stored.
"""

from collections import defaultdict
from dataclasses import replace

from muster.loadtest.audit.timeline import Match, matches_of, may_be_written_in
from muster.loadtest.recording.evidence import Call, Evidence, History, Outcome, Window


def with_tickets(evidence: Evidence) -> Evidence:
    calls = sorted(evidence.calls.values(), key=lambda call: call.answered)
    served = [call for call in calls if call.outcome is Outcome.ALLOCATED]
    # A call without a reply may have taken any server. While replies are missing, that would only be a guess.
    open_ended = () if evidence.missing_calls else (Outcome.ABANDONED, Outcome.FAILED)
    unanswered = [call for outcome in open_ended for call in calls if call.outcome is outcome]
    return replace(evidence, windows=[_paired(window, served, unanswered) for window in evidence.windows])


def _paired(window: Window, served: list[Call], unanswered: list[Call]) -> Window:
    free: defaultdict[str, list[Match]] = defaultdict(list)
    for history in window.histories:
        free[history.name] += [match for match in matches_of(history, window) if not match.earlier]
    tickets: dict[int, str] = {}

    def pair(call: Call, matches: list[Match]) -> None:
        for at, match in enumerate(matches):
            if may_be_written_in(match.start, window, call.sent, call.answered):
                tickets[matches.pop(at).start.version] = call.ticket
                return

    # The earliest reply takes the earliest match that fits, which leaves the fewest unpaired.
    for call in served:
        pair(call, free[call.server])
    left = sorted((match for matches in free.values() for match in matches), key=lambda match: match.start.version)
    for call in unanswered:
        pair(call, left)
    return replace(window, histories=[_stamped(history, tickets) for history in window.histories])


def _stamped(history: History, tickets: dict[int, str]) -> History:
    """Like the annotation, a ticket stays until another replaces it."""
    sightings, ticket = [], ""
    for sighting in history.sightings:
        ticket = tickets.get(sighting.version, ticket)
        sightings.append(replace(sighting, ticket=ticket))
    return History(history.name, sightings)
