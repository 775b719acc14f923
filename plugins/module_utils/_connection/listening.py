"""Private. What a service's `--address` means, whichever IP families its machine has."""

from __future__ import annotations

import errno
import socket
from contextlib import ExitStack

BACKLOG = 1024
EVERY_ADDRESS = ("::", "")
"""Either means all addresses of both families."""
LOOPBACK_ADDRESSES = ("127.0.0.1", "::1")

_NOT_ON_THIS_MACHINE = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


def listening_sockets(address: str, port: int, kind: socket.SocketKind = socket.SOCK_STREAM) -> list[socket.socket]:
    """A socket for each address that `address` stands for and this machine has. Raises OSError if there is none."""
    places = [place for host in _hosts(address) for place in socket.getaddrinfo(host, port, type=kind)]
    bound: list[socket.socket] = []
    absences: list[OSError] = []
    with ExitStack() as undo:
        for family, _kind, protocol, _name, (host, _port, *scope) in dict.fromkeys(places):
            try:
                bound.append(undo.enter_context(_listen(socket.socket(family, kind, protocol), (host, port, *scope))))
            except OSError as error:
                if error.errno not in _NOT_ON_THIS_MACHINE:
                    raise
                absences.append(error)
            else:
                port = bound[0].getsockname()[1]  # If the kernel chose it, the other addresses use the same.
        if not bound:
            raise absences[0]
        undo.pop_all()
    return bound


def _hosts(address: str) -> tuple[str, ...]:
    if address in EVERY_ADDRESS:
        return ("::",) if socket.has_dualstack_ipv6() else ("0.0.0.0",)
    # Clients take either address for localhost, whatever the hosts file says.
    return LOOPBACK_ADDRESSES if address == "localhost" else (address,)


def _listen(new: socket.socket, place: tuple[object, ...]) -> socket.socket:
    is_stream = new.type == socket.SOCK_STREAM
    try:
        if new.family == socket.AF_INET6:
            new.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
        # For UDP this would let two programs share the port.
        new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, is_stream)
        new.bind(place)
        if is_stream:
            new.listen(BACKLOG)
        new.setblocking(False)
    except OSError:
        new.close()
        raise
    return new
