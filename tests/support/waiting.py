"""Waiting for an outcome. A timeout here only keeps a failing test from hanging; it is never a speed target."""

import asyncio
import time


def eventually(probe, timeout=30, interval=0.1):
    """Call `probe` until it returns something true, and return that. An AssertionError counts as "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        try:
            if result := probe():
                return result
        except AssertionError:
            if late:
                raise
        else:
            if late:
                raise AssertionError(f"{getattr(probe, '__name__', probe)} still gave {result!r} after {timeout} s")
        time.sleep(interval)


async def eventually_async(probe, timeout=30):
    """Like `eventually`, but the event loop runs between the calls. `probe` must not raise."""
    async with asyncio.timeout(timeout):
        while not (result := probe()):  # noqa: ASYNC110 - a probe has no event to wait for
            await asyncio.sleep(0.02)
    return result
