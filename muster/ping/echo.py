"""UDP echo, rationed by sender so that it is of little use for flooding someone else."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, cast

MAX_PACKET_BYTES = 1024
MAX_SENDERS_PER_SECOND = 50_000


class Echo(asyncio.DatagramProtocol):
    def __init__(self, per_second: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second = per_second
        self._clock = clock
        self._second = 0
        self._answered: Counter[str] = Counter()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, sender: tuple[Any, ...]) -> None:
        if (second := int(self._clock())) != self._second:
            self._second, self._answered = second, Counter()
        # By host, as a sender can vary its port at will.
        host = sender[0]
        has_room = host in self._answered or len(self._answered) < MAX_SENDERS_PER_SECOND
        if has_room and len(data) <= MAX_PACKET_BYTES and self._answered[host] < self._per_second:
            self._answered[host] += 1
            self._transport.sendto(data, sender)
