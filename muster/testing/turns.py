"""Keeps the tests that disturb a shared sandbox apart from all others, across processes."""

import fcntl
from pathlib import Path
from typing import Self


class Turn:
    """A readers-writer lock. Whoever waits to be alone holds the gate, so that nobody overtakes it."""

    def __init__(self, path: Path) -> None:
        self._lock = path.with_suffix(".lock").open("a")
        self._gate = path.with_suffix(".gate")
        self._is_alone = False

    def take(self, *, alone: bool) -> None:
        if self._is_alone:
            return
        # Two tests that kept their shares while they waited to be alone would wait for each other.
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        with self._gate.open("a") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(self._lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        self._is_alone = alone

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._lock.close()
