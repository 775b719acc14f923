"""Evidence, written briefly."""

from muster.loadtest.audit.verdict import audit
from muster.loadtest.recording.evidence import (
    Call,
    Checkpoint,
    Evidence,
    Expectations,
    History,
    Outcome,
    Sighting,
    Window,
)

END = 60


def version_at(time):
    return round(time * 1000)


def server(name, *steps, lag=0.0):
    """Steps are (time written, state, ticket). Those at time 0 are the first listing. A ticket stays until replaced."""
    sightings, ticket = [], ""
    for written, state, *new_ticket in steps:
        ticket = new_ticket[0] if new_ticket else ticket
        leaving = state in ("Shutdown", "deleted") or state.endswith("+deleting")
        seen = written + lag if written else 0
        sightings.append(Sighting(seen, version_at(written), state.removesuffix("+deleting"), ticket, leaving))
    return History(name, sightings)


def window(*histories, opened=0, closed=END):
    checkpoints = [Checkpoint(half / 2, version_at(half / 2)) for half in range(2 * opened, 2 * closed + 1)]
    return Window(version_at(opened), opened, closed, histories, checkpoints)


def given_to(ticket, name, sent):
    return Call(ticket, sent, sent + 0.2, Outcome.ALLOCATED, name)


def ended(ticket, outcome, sent):
    return Call(ticket, sent, sent + 0.2, outcome)


def refused(sent):
    return ended(f"refused-{sent}", Outcome.REFUSED, sent)


def evidence_of(calls, windows, **gaps):
    return Evidence({call.ticket: call for call in calls}, windows, **gaps)


def run(histories, calls, **expectations):
    """Beside one plain allocation, so that the run is conclusive."""
    plain = server("plain", (0, "Ready"), (0.1, "Allocated", "plain"))
    evidence = evidence_of([given_to("plain", "plain", 0), *calls], [window(plain, *histories)])
    return audit(evidence, Expectations(**expectations))
