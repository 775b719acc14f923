"""Private. Waits for a server, by asking again until the request's time is up."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import TypeVar

from .direct import ShortageError

_PAUSE_SECONDS = 1
# What an attempt may need beyond its wait, within the time that the client allows a call.
_MARGIN_SECONDS = 10

_Result = TypeVar("_Result")


class Patience:
    """All of a task's servers share one."""

    def __init__(self, seconds: int, request_timeout: int) -> None:
        self._until = time.monotonic() + seconds
        self._longest_call = max(request_timeout - _MARGIN_SECONDS, 0)

    def keep_trying(self, attempt: Callable[[int], _Result]) -> _Result:
        """`attempt` gets the seconds for which its own call may wait."""
        while True:
            began = time.monotonic()
            try:
                return attempt(min(max(math.ceil(self._until - began), 0), self._longest_call))
            except ShortageError:
                if time.monotonic() >= self._until:
                    raise
            time.sleep(max(min(began + _PAUSE_SECONDS, self._until) - time.monotonic(), 0))
