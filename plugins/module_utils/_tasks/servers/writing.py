"""Private. Writes to a game server that may change, or go away, at any moment."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ..._kube.client import Client
from ..._kube.writes import write_conditionally
from ..._rules.kube.api_errors import ConflictError, NotFoundError
from ..._rules.kube.objects import key_of
from ..._rules.kube.resources import GAMESERVERS
from ..._rules.kube.shapes import GameServer

_Result = TypeVar("_Result")


def write_server(
    client: Client, seen: GameServer, decide_and_write: Callable[[GameServer | None, bool], _Result]
) -> _Result:
    """Works like `write_conditionally`. `decide_and_write` gets None if the server is gone or another has its name."""

    def read_again() -> GameServer | None:
        server = client.get(GAMESERVERS, *key_of(seen))
        return server if server and server["metadata"]["uid"] == seen["metadata"]["uid"] else None

    return write_conditionally(seen, read_again, decide_and_write, stale_on=(ConflictError, NotFoundError))
