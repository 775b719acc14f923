"""Private. What all waits share: their deadline, and the evidence of what is in the way."""

from __future__ import annotations

import time
from typing import TypedDict, TypeVar

from .._kube.client import Client
from .._kube.polling import polls
from .._kube.progress import show_progress
from .._rules import names
from .._rules.errors import MusterError
from .._rules.kube.api_errors import ApiError, ForbiddenError
from .._rules.kube.objects import Json, dig, is_deleting, key_of
from .._rules.kube.resources import EVENTS, GAMESERVERS, PODS, Resource
from .._rules.kube.shapes import Event, GameServer, Object, Pod
from .._rules.servers import states
from .._rules.servers.blockers import server_blockers
from .._rules.servers.summaries import listed
from .runner import require_range

WAIT_OPTIONS: Json = {"wait": {"type": "bool", "default": False}, "wait_timeout": {"type": "int", "default": 300}}

_MAX_WAIT_SECONDS = 7 * 24 * 3600
_END_OF_LOG = {"tailLines": "8", "limitBytes": "2000"}

_Shape = TypeVar("_Shape", bound=Object)


class WaitOptions(TypedDict):
    wait: bool
    wait_timeout: int


def deadline_from(params: WaitOptions, client: Client) -> float | None:
    """Returns None if the task does not wait. It never waits in check mode."""
    require_range(params, "wait_timeout", 0, _MAX_WAIT_SECONDS)
    return time.monotonic() + params["wait_timeout"] if params["wait"] and not client.dry_run else None


def wait_for_server(client: Client, server: GameServer, deadline: float) -> GameServer:
    namespace, name = key_of(server)
    for _poll in polls(deadline):
        server = reread(client, GAMESERVERS, server)
        if states.state_of(server) not in states.PENDING:
            break
        show_progress(f"GameServer {namespace}/{name} is {states.state_of(server) or 'new'}")
    if states.state_of(server) in (states.READY, *states.IN_USE):
        return server
    blockers = server_blockers([server], *evidence(client, namespace))
    lines = [f"GameServer {namespace}/{name} did not turn Ready. Blocked by: {blockers[0]}"]
    if states.state_of(server) in states.BROKEN:
        lines += [*log_report(client, server), "Mend the cause, remove the server with state=absent, and run again."]
    raise MusterError("\n".join(lines), blockers=blockers)


def log_report(client: Client, server: GameServer) -> list[str]:
    """The end of the game's log, as lines for a message. There are none without a log, or without the right to it."""
    query = _END_OF_LOG | {"container": dig(server, "spec", "container") or ""}
    try:
        log = client.read_text(PODS.path(*key_of(server), "log"), query).splitlines()
    except ApiError:
        return []
    return ["The game's log ends:", *(f"  {line}" for line in log)] if log else []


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
        show_progress(f"Waiting for {resource.kind} {listed(objects)} to go")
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
    return pods, server_warnings(client, namespace) or []


def server_warnings(client: Client, namespace: str) -> list[Event] | None:
    """None without the right to read them."""
    try:
        return client.list(EVENTS, namespace, fields="type=Warning,involvedObject.kind=GameServer")
    except ForbiddenError:
        return None
