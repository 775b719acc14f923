"""Private. Shows how a long wait stands. Like a log, it is set up once for a task, and any wait may write to it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_NEWS_SECONDS = 5
_REPEAT_SECONDS = 60


class _Progress:
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._shown, self._shown_at = "", time.monotonic()

    def show(self, text: str) -> None:
        if time.monotonic() - self._shown_at >= (_REPEAT_SECONDS if text == self._shown else _NEWS_SECONDS):
            self._shown, self._shown_at = text, time.monotonic()
            self._show(text)


_CURRENT: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def progress_shown_by(show: Callable[[str], None]) -> Iterator[None]:
    token = _CURRENT.set(_Progress(show))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def show_progress(text: str) -> None:
    """Call it at each poll. A short task shows nothing, and the same text is repeated only now and then."""
    if progress := _CURRENT.get():
        progress.show(text)
