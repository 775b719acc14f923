"""What a rule raises."""

from __future__ import annotations


class InvalidError(ValueError):
    """Bad input. The message names the field and says how to mend it."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field
        self.problem = problem
