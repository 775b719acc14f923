"""A host port: what arrives at the node's address is passed to the Pod's, and the answers are passed back."""

import asyncio
import socket
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress

Address = tuple[str, int]

MAX_UDP_CLIENTS = 256
_BUFFER_BYTES = 65536


@contextmanager
def forwarding_udp(outside: Address, inside: Address) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    # Each client gets a socket, so that the game can tell them apart. The one that has been silent longest is first.
    clients: OrderedDict[Address, socket.socket] = OrderedDict()

    def drop_oldest() -> None:
        _, relay = clients.popitem(last=False)
        loop.remove_reader(relay)
        relay.close()

    # As on any network, a datagram that cannot be delivered is lost.
    def pass_in() -> None:
        with suppress(OSError):
            data, client = door.recvfrom(_BUFFER_BYTES)
            if client not in clients:
                if len(clients) >= MAX_UDP_CLIENTS:
                    drop_oldest()
                relay = clients[client] = _datagram_socket()
                relay.bind((outside[0], 0))
                loop.add_reader(relay, pass_back, relay, client)
            clients.move_to_end(client)
            clients[client].sendto(data, inside)

    def pass_back(relay: socket.socket, client: Address) -> None:
        with suppress(OSError):
            door.sendto(relay.recv(_BUFFER_BYTES), client)

    with _datagram_socket() as door:
        door.bind(outside)
        loop.add_reader(door, pass_in)
        try:
            yield
        finally:
            loop.remove_reader(door)
            while clients:
                drop_oldest()


@asynccontextmanager
async def forwarding_tcp(outside: Address, inside: Address) -> AsyncIterator[None]:
    async def connect(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with closing(to_client), suppress(OSError):
            from_game, to_game = await asyncio.open_connection(*inside)
            with closing(to_game):
                await asyncio.gather(_copy(from_client, to_game), _copy(from_game, to_client))

    with closing(await asyncio.start_server(connect, *outside)):
        yield


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(_BUFFER_BYTES):
            target.write(data)
            await target.drain()
        target.write_eof()
    except (OSError, RuntimeError):  # uvloop raises RuntimeError for a transport that has closed.
        target.close()


def _datagram_socket() -> socket.socket:
    return socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
