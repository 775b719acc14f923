"""Waiting, on a cluster that may be down at any moment."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from muster.kube import ApiError
from muster.sandbox.faults.request import FaultError

_Result = TypeVar("_Result")

# A fault that has shown no effect by then has none.
EFFECT_SECONDS = 20

_OUTAGE_SECONDS = 120


async def until(condition: Callable[[], object], seconds: float, interval: float = 0.05) -> bool:
    """Wait for `condition`, and return whether it came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(interval)
    return True


async def found(look: Callable[[], Awaitable[_Result]], seconds: float) -> _Result:
    """Repeat `look` until it finds something or the time is up, and return its last result."""
    deadline = time.monotonic() + seconds
    while not (result := await look()) and time.monotonic() < deadline:  # noqa: ASYNC110 - there is no event
        await asyncio.sleep(0.2)
    return result


async def insisting(call: Callable[[], Awaitable[_Result]]) -> _Result:
    """Repeat a harmless call until it works. An API server that is starting may refuse even its administrator."""
    deadline = time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            return await call()
        except ApiError as error:
            if error.status in (400, 422) or time.monotonic() > deadline:
                raise FaultError(f"the API server failed a call that a fault needs: {error}") from error
        await asyncio.sleep(0.2)
