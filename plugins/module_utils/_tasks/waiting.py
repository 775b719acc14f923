"""Private. What all waits share: their deadline, their progress, and the evidence of what is in the way."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypedDict, TypeVar

from .._kube.client import Client
from .._kube.polling import polls
from .._rules import names
from .._rules.errors import MusterError
from .._rules.kube.api_errors import ForbiddenError
from .._rules.kube.objects import Json, is_deleting, key_of
from .._rules.kube.resources import EVENTS, GAMESERVERS, PODS, Resource
from .._rules.kube.shapes import Event, GameServer, Object, Pod
from .._rules.servers import states
from .._rules.servers.blockers import server_blockers
from .runner import require_range

WAIT_OPTIONS: Json = {"wait": {"type": "bool", "default": False}, "wait_timeout": {"type": "int", "default": 300}}

_MAX_WAIT_SECONDS = 7 * 24 * 3600
_NEWS_SECONDS = 5
_REPEAT_SECONDS = 60

_Shape = TypeVar("_Shape", bound=Object)


class WaitOptions(TypedDict):
    wait: bool
    wait_timeout: int


def deadline_from(params: WaitOptions, client: Client) -> float | None:
    """Returns None if the task does not wait. It never waits in check mode."""
    require_range(params, "wait_timeout", 0, _MAX_WAIT_SECONDS)
    return time.monotonic() + params["wait_timeout"] if params["wait"] and not client.dry_run else None


class Progress:
    """Shows how a long wait stands. A short one shows nothing, and a text is repeated only now and then."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._shown, self._shown_at = "", time.monotonic()

    def show(self, text: str) -> None:
        if time.monotonic() - self._shown_at >= (_REPEAT_SECONDS if text == self._shown else _NEWS_SECONDS):
            self._shown, self._shown_at = text, time.monotonic()
            self._show(text)


def wait_for_server(client: Client, server: GameServer, deadline: float) -> GameServer:
    for _poll in polls(deadline):
        server = reread(client, GAMESERVERS, server)
        if states.state_of(server) not in states.PENDING:
            break
    if states.state_of(server) in (states.READY, *states.IN_USE):
        return server
    namespace, name = key_of(server)
    blockers = server_blockers([server], *evidence(client, namespace))
    raise MusterError(f"GameServer {namespace}/{name} did not turn Ready. Blocked by: {blockers[0]}", blockers=blockers)


def wait_until_gone(client: Client, resource: Resource[_Shape], objects: list[_Shape], deadline: float) -> list[_Shape]:
    """Returns those that are still there at the deadline."""
    for _poll in polls(deadline):
        if len(objects) == 1:
            found = [client.get(resource, *key_of(objects[0]))]
        else:
            found = [obj for space in {key_of(obj)[0] for obj in objects} for obj in client.list(resource, space)]
        uids = {obj["metadata"]["uid"] for obj in objects}
        objects = [obj for obj in found if obj and obj["metadata"]["uid"] in uids]
        if not objects:
            break
    return objects


def reread(client: Client, resource: Resource[_Shape], obj: Object) -> _Shape:
    found = client.get(resource, *key_of(obj))
    if found is None or is_deleting(found):
        raise MusterError(f"{resource.kind} {'/'.join(key_of(obj))} was deleted during the wait.")
    return found


def evidence(client: Client, namespace: str) -> tuple[list[Pod] | None, list[Event]]:
    """Reads the game Pods and the warnings about servers. Agones gives its reasons only as Events."""
    try:
        pods = client.list(PODS, namespace, labels=f"{names.ROLE_LABEL}=gameserver")
    except ForbiddenError:
        pods = None
    return pods, server_warnings(client, namespace)


def server_warnings(client: Client, namespace: str) -> list[Event]:
    try:
        return client.list(EVENTS, namespace, fields="type=Warning,involvedObject.kind=GameServer")
    except ForbiddenError:
        return []
