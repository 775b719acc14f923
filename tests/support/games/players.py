"""Talking to the example game on real nodes, through its host port or, if it has none, at its Pod."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from muster.sandbox.kubelet.network import node_address

CONTAINER_PORT = 7654

_NODES = {node_address(1), node_address(2)}


@contextmanager
def connected(server):
    address = server["status"]["address"]
    assert address in _NODES, f"{name_of(server)} is at {address}"
    if server["status"]["ports"][0]["port"] == CONTAINER_PORT:
        (address,) = (each["address"] for each in server["status"]["addresses"] if each["type"] == "PodIP")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as player:
        player.settimeout(2)
        player.connect((address, server["status"]["ports"][0]["port"]))
        yield player


def exchange(player, command, tries=15):
    """The answer, or None. UDP may lose a datagram, so the command is repeated."""
    for _ in range(tries):
        with suppress(TimeoutError, ConnectionRefusedError):
            player.send(command.encode())
            return player.recv(4096).decode().strip()
    return None


def tell(server, command, tries=15):
    with connected(server) as player:
        return exchange(player, command, tries)


@contextmanager
def repeating(step, pause):
    """Calls `step` again and again beside the block. An error in it is raised when the block ends."""
    stop, errors = threading.Event(), []

    def repeat():
        try:
            while not stop.is_set():
                step()
                time.sleep(pause)
        except Exception as error:  # noqa: BLE001 - raised below
            errors.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    if errors:
        raise errors[0]


@contextmanager
def playing(server):
    """One player on one socket keeps talking beside the block, and must always be told that the match is on."""
    answers = []
    with connected(server) as player:
        with repeating(lambda: answers.append(exchange(player, "HELLO", tries=8)), pause=0.25):
            yield
        answers.append(exchange(player, "HELLO"))
    assert set(answers) == {f"{name_of(server)} build 1 is Allocated"}
