"""Requests with the same id take turns, so that the later one finds what the earlier one did."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request


class Turns:
    def __init__(self) -> None:
        self._in_progress: dict[tuple[str, str], asyncio.Event] = {}

    @asynccontextmanager
    async def taken_by(self, request: Request) -> AsyncIterator[None]:
        if not request.request_id:
            yield
            return
        key = request.namespace, request.request_id
        while earlier := self._in_progress.get(key):
            await earlier.wait()
        self._in_progress[key] = asyncio.Event()
        try:
            yield
        finally:
            self._in_progress.pop(key).set()
