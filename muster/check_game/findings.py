"""The outcome of one check."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_OBSERVED = "not observed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str
    advice: str = ""
