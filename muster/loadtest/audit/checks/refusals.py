"""Finds calls that were refused although a server was free."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate

from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from muster.loadtest.audit.findings import Check, Finding
from muster.loadtest.audit.scene import Scene, tickets_of
from muster.loadtest.audit.timeline import CLOCK_SLACK, Spell, has_free_seat, is_ready, spells_of, written_after
from muster.loadtest.recording.evidence import Call, Outcome, Sighting


def false_refusals(scene: Scene) -> Iterator[Finding]:
    grace = scene.expectations.ready_grace
    spells, offer = _spells(scene, is_ready), "stayed Ready"
    if scene.expectations.shared:
        spells = _spells(scene, has_free_seat)
        offer = "had a free seat"
    spells = [spell for spell in spells if spell.start.node not in scene.evidence.unfit_nodes]
    offers = sorted((spell.start.seen + grace, _free_until(spell, scene), spell.server) for spell in spells)
    # For each start, the server that stayed free the longest among those free by then.
    longest = list(accumulate(((until, server) for _, until, server in offers), max))
    refused: defaultdict[str, list[Call]] = defaultdict(list)
    for call in scene.covered(Outcome.REFUSED):
        if index := bisect_right(offers, call.sent, key=lambda offer: offer[0]):
            until, server = longest[index - 1]
            if call.answered <= until:
                refused[server].append(call)
    for server, calls in refused.items():
        message = f"{server} {offer} while {len(calls)} calls were refused for lack of capacity"
        yield Finding(Check.FALSE_REFUSAL, server, tickets_of(calls), message)


def _spells(scene: Scene, is_free: Callable[[Sighting], bool]) -> list[Spell]:
    def is_on_offer(sighting: Sighting) -> bool:
        return is_free(sighting) and not sighting.unsound

    return [spell for history in scene.window.histories for spell in spells_of(history, is_on_offer)]


def _free_until(spell: Spell, scene: Scene) -> float:
    """A server is stored as Ready a little longer than it is free: a write may be on its way."""
    end = spell.end
    if end is None:
        return scene.window.closed - CLOCK_SLACK
    if end.state == ALLOCATED and end.ticket != spell.start.ticket and (taker := scene.evidence.calls.get(end.ticket)):
        return taker.sent - CLOCK_SLACK
    return written_after(end, scene.window) - scene.expectations.ready_grace
