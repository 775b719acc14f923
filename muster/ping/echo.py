"""UDP echo, rationed by sender so that it is of little use for flooding someone else."""

import asyncio
import socket
import time
from collections import Counter
from collections.abc import Callable
from typing import cast

MAX_PACKET_BYTES = 1024
# Players behind one NAT share an address. But a flooder can vary its port at will, so an address has a limit too.
PLAYERS_PER_ADDRESS = 100
MAX_PER_SECOND = 50_000
# Under these, an IPv6 address stands for an IPv4 sender: on a socket for both families, and behind NAT64.
_IPV4_PREFIXES = tuple(socket.inet_pton(socket.AF_INET6, prefix)[:12] for prefix in ("::ffff:0:0", "64:ff9b::"))


def _site(host: str) -> str | bytes:
    """What counts as one address. In IPv6 that is a /64, because one home or machine has all of it."""
    if ":" not in host:
        return host
    packed = socket.inet_pton(socket.AF_INET6, host.partition("%")[0])
    return packed if packed.startswith(_IPV4_PREFIXES) else packed[:8]


class Echo(asyncio.DatagramProtocol):
    def __init__(self, per_second: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second = per_second
        self._clock = clock
        self._second = 0
        self._answered: Counter[tuple[object, ...]] = Counter()
        """This second's echoes by address and port, by address, and in all."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, sender: tuple[object, ...]) -> None:
        if (second := int(self._clock())) != self._second:
            self._second, self._answered = second, Counter()
        site = (_site(str(sender[0])),)
        limits = {sender[:2]: self._per_second, site: PLAYERS_PER_ADDRESS * self._per_second, (): MAX_PER_SECOND}
        if len(data) <= MAX_PACKET_BYTES and all(self._answered[key] < limit for key, limit in limits.items()):
            self._answered.update(limits.keys())
            self._transport.sendto(data, sender)
