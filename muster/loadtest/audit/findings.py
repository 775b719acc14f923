"""What the audit can find."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Check(StrEnum):
    DOUBLE_ALLOCATION = "double_allocation"
    REMOVED_WHILE_ALLOCATED = "removed_while_allocated"
    LEAKED_SERVER = "leaked_server"
    FALSE_REFUSAL = "false_refusal"
    UNSTORED_ALLOCATION = "unstored_allocation"
    OVERBOOKED_SERVER = "overbooked_server"
    WRONG_FLEET_TOTAL = "wrong_fleet_total"
    ALLOCATED_AGAIN = "allocated_again"
    UNRECLAIMED_SERVER = "unreclaimed_server"


class Verdict(StrEnum):
    PASSED = "passed"
    INCONCLUSIVE = "inconclusive"
    FAILED = "failed"
    # This is for a check that does not apply or cannot be made. A whole run is never skipped.
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    check: Check
    server: str
    tickets: tuple[str, ...]
    message: str
    surplus: int = 0
    """For a counter, which names no caller: how many of its seats were taken for nobody."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return next((each for each in (Verdict.FAILED, Verdict.INCONCLUSIVE) if each in found), Verdict.PASSED)
