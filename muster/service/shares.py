"""Shares a limited number of places between namespaces, so that one whose work hangs cannot use them all up."""

import asyncio


class Shares:
    """A lone namespace may have all `limit` places, and each of several may always have an equal share.

    A namespace gets its share even while others hold every place, because they may never give them back.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._total = 0
        self._held: dict[str, int] = {}
        # The inner dictionaries are queues from which a cancelled caller can leave.
        self._waiting: dict[str, dict[asyncio.Future[None], None]] = {}

    def try_take(self, namespace: str) -> bool:
        """Take a place if there is one now. A share may round down to none, which bounds the total."""
        if room := self._has_room(namespace, least=0):
            self._add(namespace)
        return room

    async def take(self, namespace: str) -> None:
        """Wait for a place. A share is at least one place."""
        if namespace not in self._waiting and self._has_room(namespace, least=1):
            self._add(namespace)
            return
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(namespace, {})[turn] = None
        try:
            await turn
        except asyncio.CancelledError:
            if turn.cancelled():
                self._leave_queue(namespace, turn)
            else:
                self.give_back(namespace)
            raise

    def give_back(self, namespace: str) -> None:
        self._total -= 1
        self._held[namespace] -= 1
        if not self._held[namespace]:
            del self._held[namespace]
        while self._waiting and (due := self._next_due()) is not None:
            turn = next(iter(self._waiting[due]))
            # The namespace goes to the back of the line.
            self._waiting[due] = self._waiting.pop(due)
            self._leave_queue(due, turn)
            if not turn.cancelled():
                self._add(due)
                turn.set_result(None)

    def _next_due(self) -> str | None:
        return next((namespace for namespace in self._waiting if self._has_room(namespace, least=1)), None)

    def _has_room(self, namespace: str, *, least: int) -> bool:
        if self._total < self._limit:
            return True
        namespaces = len(self._held) + (namespace not in self._held)
        return self._held.get(namespace, 0) < max(self._limit // namespaces, least)

    def _add(self, namespace: str) -> None:
        self._total += 1
        self._held[namespace] = self._held.get(namespace, 0) + 1

    def _leave_queue(self, namespace: str, turn: asyncio.Future[None]) -> None:
        if queue := self._waiting.get(namespace):
            queue.pop(turn, None)
            if not queue:
                del self._waiting[namespace]
