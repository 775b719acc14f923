"""Private. Waiting for fleets and servers, and saying what was in the way if the time runs out."""

from __future__ import annotations

import time
from typing import TypedDict, TypeVar

from .._kube.client import Client
from .._kube.polling import polls, polls_for
from .._rules import names
from .._rules.errors import MusterError
from .._rules.fleets import readiness
from .._rules.kube.api_errors import ForbiddenError
from .._rules.kube.objects import Json, dig, is_deleting, key_of
from .._rules.kube.resources import EVENTS, FLEETS, GAMESERVER_SETS, GAMESERVERS, PODS, Resource
from .._rules.kube.shapes import Event, Fleet, GameServer, Object, Pod
from .._rules.servers import states
from .._rules.servers.blockers import server_blockers
from .runner import require_range

WAIT_OPTIONS: Json = {"wait": {"type": "bool", "default": False}, "wait_timeout": {"type": "int", "default": 300}}

_MAX_WAIT_SECONDS = 7 * 24 * 3600
_STATUS_LAG_SECONDS = 3

_Shape = TypeVar("_Shape", bound=Object)


class WaitOptions(TypedDict):
    wait: bool
    wait_timeout: int


def deadline_from(params: WaitOptions, client: Client) -> float | None:
    """Returns None if the task does not wait. It never waits in check mode."""
    require_range(params, "wait_timeout", 0, _MAX_WAIT_SECONDS)
    return time.monotonic() + params["wait_timeout"] if params["wait"] and not client.dry_run else None


def wait_for_fleet(client: Client, fleet: Fleet, deadline: float) -> Fleet:
    namespace, name = key_of(fleet)
    members = f"{names.FLEET_LABEL}={name}"
    for last in polls(deadline):
        fleet = _reread(client, FLEETS, fleet)
        sets = client.list(GAMESERVER_SETS, namespace, labels=members)
        # Listing every server is costly, and pointless while the sets themselves report too few.
        if not last and not readiness.may_be_reached(fleet, sets):
            continue
        found = readiness.assess(fleet, sets, client.list(GAMESERVERS, namespace, labels=members))
        if found.reached:
            return _with_fresh_status(client, fleet, len(found.ready) + len(found.in_use))
    blockers = readiness.fleet_blockers(fleet, found, *_evidence(client, namespace))
    progress = f"{len(found.ready)} of {found.wanted} servers are Ready and {len(found.in_use)} in use"
    message = f"Fleet {namespace}/{name} is not ready after wait_timeout: {progress}. Blocked by: {'; '.join(blockers)}"
    raise MusterError(message, blockers=blockers)


def wait_for_server(client: Client, server: GameServer, deadline: float) -> GameServer:
    for _poll in polls(deadline):
        server = _reread(client, GAMESERVERS, server)
        if states.state_of(server) not in states.PENDING:
            break
    if states.state_of(server) in (states.READY, *states.IN_USE):
        return server
    namespace, name = key_of(server)
    blockers = server_blockers([server], *_evidence(client, namespace))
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


def _reread(client: Client, resource: Resource[_Shape], obj: Object) -> _Shape:
    found = client.get(resource, *key_of(obj))
    if found is None or is_deleting(found):
        raise MusterError(f"{resource.kind} {'/'.join(key_of(obj))} was deleted during the wait.")
    return found


def _with_fresh_status(client: Client, fleet: Fleet, serving: int) -> Fleet:
    """The next task will read the Fleet's status, which follows its servers a moment later."""
    for _poll in polls_for(_STATUS_LAG_SECONDS):
        fleet = _reread(client, FLEETS, fleet)
        if readiness.counted_as_serving(fleet) == serving == (dig(fleet, "status", "replicas") or 0):
            break
    return fleet


def _evidence(client: Client, namespace: str) -> tuple[list[Pod] | None, list[Event]]:
    """Reads the game Pods and the warnings about servers. Agones gives its reasons only as Events."""
    try:
        pods = client.list(PODS, namespace, labels=f"{names.ROLE_LABEL}=gameserver")
    except ForbiddenError:
        pods = None
    try:
        events = client.list(EVENTS, namespace, fields="type=Warning,involvedObject.kind=GameServer")
    except ForbiddenError:
        events = []
    return pods, events
