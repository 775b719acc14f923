"""A game's watch on its server."""

import asyncio
from collections import deque

MAX_UNREAD_UPDATES = 64
MAX_UNREAD_BYTES = 4 * 1024 * 1024


class Watcher:
    """If the game reads too slowly, it loses the oldest updates.

    An update is an encoded GameServer message. That is far smaller than the object, and all watchers share it.
    """

    def __init__(self, first: bytes) -> None:
        self._unread = deque([first])
        self._woken = asyncio.Event()
        self._ended = False

    def send(self, update: bytes) -> None:
        self._unread.append(update)
        while len(self._unread) > MAX_UNREAD_UPDATES or sum(map(len, self._unread)) > max(
            MAX_UNREAD_BYTES, len(update)
        ):
            self._unread.popleft()
        self._woken.set()

    def end(self) -> None:
        self._ended = True
        self._woken.set()

    async def next_size(self) -> int | None:
        """Waits for an update, and leaves it here until there is room to send it. None once the watch has ended."""
        while not self._unread and not self._ended:
            self._woken.clear()
            await self._woken.wait()
        return len(self._unread[0]) if self._unread else None

    def take(self) -> bytes:
        return self._unread.popleft()
