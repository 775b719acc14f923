"""What the checks look at: one unbroken recording of the fleet, with its matches worked out."""

from collections.abc import Sequence
from dataclasses import dataclass

from muster.loadtest.audit.timeline import Match, Spell, is_ready, matches_of, spells_of
from muster.loadtest.recording.evidence import Call, Evidence, Expectations, Outcome, Window


@dataclass(frozen=True)
class Scene:
    evidence: Evidence
    expectations: Expectations
    window: Window
    matches: Sequence[Match]
    spells: Sequence[Spell]
    """The periods in which a server was Ready."""

    @classmethod
    def of(cls, evidence: Evidence, expectations: Expectations, window: Window) -> "Scene":
        matches = [match for history in window.histories for match in matches_of(history, window)]
        spells = [spell for history in window.histories for spell in spells_of(history, is_ready)]
        return cls(evidence, expectations, window, matches, spells)

    @property
    def is_blind(self) -> bool:
        return is_blind(self.evidence, self.expectations)

    def covered(self, outcome: Outcome) -> list[Call]:
        return [call for call in self.evidence.calls.values() if call.outcome is outcome and self.window.covers(call)]

    def writers(self, match: Match) -> list[Call]:
        """The calls whose tickets were stored on the server during this match."""
        return [self.evidence.calls[ticket] for ticket in match.tickets if ticket in self.evidence.calls]

    def holders(self, match: Match) -> list[Call]:
        """The writers that were also told that they had this server."""
        return [call for call in self.writers(match) if call.server == match.server]

    def unstored_replies(self) -> list[Call]:
        stored = {call.ticket for match in self.matches for call in self.holders(match)}
        return [call for call in self.covered(Outcome.ALLOCATED) if call.ticket not in stored]


def is_blind(evidence: Evidence, expectations: Expectations) -> bool:
    """Whether the audit has only the cluster to go by, and no replies that it could compare with it."""
    return expectations.external and (expectations.shared_servers or not evidence.calls)


def tickets_of(calls: Sequence[Call]) -> tuple[str, ...]:
    return tuple(call.ticket for call in calls)
