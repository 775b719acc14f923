"""The failures that are shown to a person as a message, without a traceback."""

from __future__ import annotations

from typing import Any


class MusterError(Exception):
    """Ends a task or a command. A module returns `result` beside the message, so that work already done is reported."""

    def __init__(self, message: str, **result: object) -> None:
        super().__init__(message)
        self.result: dict[str, Any] = result


class InvalidError(ValueError):
    """Bad input. The message names the field and says how to mend it."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field
        self.problem = problem
