"""Free loopback ports that stay ours until their programs listen, and while those restart."""

import ipaddress
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from ansible_collections.muster.agones.plugins.module_utils._connection.listening import (
    LOOPBACK_ADDRESSES,
    listening_sockets,
)
from muster.sandbox.errors import SandboxError
from muster.sandbox.ip_family import IpFamily

LOOPBACK = LOOPBACK_ADDRESSES[0]

# These lie below the ports that Linux gives to outgoing connections.
_CANDIDATES = range(20000, 32000)
_FIRST_PRIVATE_ADDRESS = ipaddress.IPv4Address("127.16.0.1")
_PRIVATE_ADDRESSES = 1024

# A claim is an abstract socket named after the port. The kernel releases it when the process ends, however it ends.
_claims: list[socket.socket] = []


def loopback(family: IpFamily) -> str:
    return family.pick(*LOOPBACK_ADDRESSES)[0]


def require_loopback(family: IpFamily) -> None:
    for address in family.pick(*LOOPBACK_ADDRESSES):
        try:
            listening_sockets(address, 0)[0].close()
        except OSError as error:
            raise SandboxError(f"--ip-family {family}: this machine cannot use {address}: {error.strerror}") from error


def claim_port() -> int:
    port, claim = _claim()
    _claims.append(claim)
    return port


@contextmanager
def borrowed_port() -> Iterator[int]:
    port, claim = _claim()
    with claim:
        yield port


def private_addresses(claimed_port: int) -> list[str]:
    """Loopback addresses that are ours for as long as the port is, so that sandboxes can use the same host ports."""
    first = _FIRST_PRIVATE_ADDRESS + _CANDIDATES.index(claimed_port) * _PRIVATE_ADDRESSES
    return [str(first + offset) for offset in range(_PRIVATE_ADDRESSES)]


def _claim() -> tuple[int, socket.socket]:
    for port in random.sample(_CANDIDATES, 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0muster-sandbox-port-{port}")
            with socket.socket() as trial:
                trial.bind((LOOPBACK, port))
            # Services on localhost also take the port on ::1.
            for trial in listening_sockets("localhost", port):
                trial.close()
        except OSError:
            claim.close()
        else:
            return port, claim
    raise SandboxError(f"found no free port from {_CANDIDATES[0]} to {_CANDIDATES[-1]} on {LOOPBACK}: is it up?")
