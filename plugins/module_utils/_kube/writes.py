"""Private. Repeats a conditional write until it succeeds, even when a reply gets lost.

The client sends a write again if it gets no reply. If the first one was stored after all, the second meets a conflict
that the task caused itself. The caller is told when that may have happened, so that it still reports the change.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .._rules.kube.api_errors import ApiError, ConflictError, NotFoundError, TemporaryError
from .client import retry_conflicts

_Stored = TypeVar("_Stored")
_Result = TypeVar("_Result")


def read_and_write(
    read: Callable[[], _Stored | None], decide_and_write: Callable[[_Stored | None, bool], _Result]
) -> _Result:
    """Works like `write_conditionally`, from a first reading of its own, for an object that may go at any moment."""
    return write_conditionally(read(), read, decide_and_write, stale_on=(ConflictError, NotFoundError))


def write_conditionally(
    seen: _Stored | None,
    read_again: Callable[[], _Stored | None],
    decide_and_write: Callable[[_Stored | None, bool], _Result],
    *,
    stale_on: tuple[type[ApiError], ...] = (ConflictError,),
) -> _Result:
    """Calls `decide_and_write` with `seen`, and with a new reading each time that it raises one of `stale_on`.

    Its second argument is true once one of its earlier writes may have been stored.
    """
    stale = maybe_written = False

    def attempt() -> _Result:
        nonlocal stale, maybe_written
        current = read_again() if stale else seen
        try:
            return decide_and_write(current, maybe_written)
        except ApiError as error:
            # The first write may be what refuses the second, for example by using up a quota.
            refused_repeat = error.maybe_written and not isinstance(error, TemporaryError)
            if not (isinstance(error, stale_on) or refused_repeat):
                raise
            stale = True
            maybe_written |= error.maybe_written
            raise ConflictError(error.status, str(error)) from None

    return retry_conflicts(attempt)
