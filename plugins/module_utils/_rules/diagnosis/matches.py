"""The account of a match: for a log line, for the Event that outlasts its server, and for whoever asks why."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from typing import Final, TypedDict

from .. import names
from ..allocation.request_ids import request_label, request_labels_of
from ..errors import InvalidError
from ..kube.objects import annotations_of, dig, key_of, labels_of
from ..kube.patches import merged
from ..kube.shapes import Event, Fleet, GameServer, Pod
from ..kube.timestamps import timestamp
from ..matches.deadlines import is_claimed, outlook_of
from ..matches.record import has_limits, limits_of, record_of
from ..nodes.match_endings import Ending
from ..servers import states
from ..servers.allocation_count import last_allocated
from ..servers.pods.pod import pod_spec_of

EVENT_REASON: Final = "MatchEnded"
# Both are on the Event. The annotation has the account, as JSON with a version.
EVENT_LABEL: Final = "muster/ended-match"
_EVENT_ANNOTATION: Final = "muster/account"

_CAUSES: Final = {
    Ending.SHUTDOWN: ("game", "the game shut down"),
    Ending.REUSED: ("game", "the game made the server available again"),
    Ending.CRASHED: ("crash", "the game crashed"),
    Ending.OUT_OF_MEMORY: ("crash", "the game was killed for its use of memory"),
    Ending.HEALTH_CHECK_FAILED: ("crash", "the game stopped its health pings"),
    Ending.NODE_LOST: ("node", "its node was lost"),
    Ending.EVICTED: ("drain", "Kubernetes evicted its Pod"),
    Ending.POD_DELETED: ("operator", "someone deleted its Pod"),
    Ending.SERVER_DELETED: ("operator", "someone deleted the server"),
    Ending.FORCED: ("playbook", "it was ended by force"),
    Ending.UNCLAIMED: ("deadline", f"nobody claimed it within {names.CLAIM_SECONDS_ANNOTATION}"),
    Ending.EMPTY: ("deadline", f"it was empty for {names.EMPTY_SECONDS_ANNOTATION}"),
    Ending.TIME_LIMIT: ("deadline", f"it reached {names.MAX_MATCH_SECONDS_ANNOTATION}"),
    Ending.OTHER: ("unknown", "the stored objects do not say why"),
}
_FORCED_BY: Final = {
    "drain": "the drain of its node ran out of time, and ended it by force",
    "playbook": "a playbook ended it by force",
    "operator": f"its Fleet or set was deleted with {names.END_MATCHES_ANNOTATION}",
}


class Account(TypedDict):
    server: str
    namespace: str
    fleet: str | None
    request_id: str | None
    build: str | None
    image: str | None
    node: str
    state: str
    started: str
    seconds: float
    claimed: bool | None
    deadline: str | None
    ended: str | None
    reason: str | None
    author: str | None
    exit_code: int | None
    message: str


def running_account(server: GameServer, now: float) -> Account:
    record, (namespace, name) = record_of(server, now), key_of(server)
    game = dig(server, "spec", "container")
    images = [
        each.get("image")
        for each in pod_spec_of(server["spec"]).get("containers") or ()
        if game in (None, "", each.get("name"))
    ]
    account = Account(
        server=name,
        namespace=namespace,
        fleet=labels_of(server).get(names.FLEET_LABEL) or None,
        request_id=_request_id(server),
        build=labels_of(server).get(names.SET_LABEL),
        image=images[0] if images else None,
        node=states.node_of(server),
        state="running",
        started=timestamp(record.started),
        seconds=round(max(now - record.started, 0), 1),
        claimed=None,
        deadline=None,
        ended=None,
        reason=None,
        author=None,
        exit_code=None,
        message="it is running",
    )
    if not has_limits(server):
        return account
    try:
        limits, deadlines = limits_of(server, record), outlook_of(server, now).deadlines
    except InvalidError as error:
        account["message"] += f", and its limits are ignored: {error}"
        return account
    account["claimed"] = is_claimed(server, record, limits) if limits.needs_claims else None
    if deadlines:
        account["deadline"] = timestamp(deadlines[0].at)
        account["message"] += f", and is due to end as {deadlines[0].ending} at {account['deadline']}"
    return account


def ended_account(server: GameServer, after: GameServer | None, ending: Ending, pod: Pod | None, now: float) -> Account:
    """`server` is as it was in the match, and `after` as it was just afterwards."""
    author, message = _CAUSES[ending]
    if after and (mark := states.end_mark(after)) and mark[0] == ending:
        author = mark[1]
    if ending is Ending.FORCED:
        message = _FORCED_BY.get(author, message)
    account, code = running_account(server, now), _exit_code(server, pod)
    if code:
        message += f" (exit code {code})"
    elif author == "crash" and after and (detail := annotations_of(after).get(names.REASON_ANNOTATION)):
        message += f" ({detail[:300]})"
    account["state"], account["ended"], account["deadline"] = "ended", timestamp(now), None
    account["reason"], account["author"], account["exit_code"], account["message"] = ending.value, author, code, message
    return account


def event_for(server: GameServer, account: Account, fleet: Fleet | None, component: str) -> Event:
    """Its name follows from the match, so that two reporters make one Event."""
    match = f"{server['metadata']['uid']} {last_allocated(server)}"
    digest, subject = hashlib.sha256(match.encode(errors="replace")).hexdigest()[:16], fleet or server
    request = f" for the request {account['request_id']}" if account["request_id"] else ""
    message = f"The match on {account['server']}{request} ended after {account['seconds']:g} s: {account['message']}"
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "namespace": account["namespace"],
            "name": f"{account['server'][:200].rstrip('-.')}.{digest}",
            "labels": {EVENT_LABEL: "true", **dict.fromkeys(_request_labels(server), "")},
            "annotations": {_EVENT_ANNOTATION: json.dumps({"version": 1, **account})},
        },
        "involvedObject": {
            "apiVersion": names.API_VERSION,
            "kind": "Fleet" if fleet else "GameServer",
            **{key: subject["metadata"][key] for key in ("namespace", "name", "uid")},
        },
        "type": "Warning",
        "reason": EVENT_REASON,
        "message": message[:1024],
        "source": {"component": component},
        "firstTimestamp": str(account["ended"]),
        "lastTimestamp": str(account["ended"]),
        "count": 1,
    }


def account_in(event: Event) -> Account | None:
    """None if something else has written the Event."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        stored = json.loads(annotations_of(event)[_EVENT_ANNOTATION])
        account: Account = {key: stored[key] for key in Account.__annotations__}  # type: ignore[assignment]
        if all(isinstance(value, str | int | float | None) for value in account.values()):
            return account
    return None


def _request_id(server: GameServer) -> str | None:
    stored = annotations_of(server).get(names.REQUEST_ID_ANNOTATION)
    return stored if stored and request_label(stored) in _request_labels(server) else None


def _request_labels(server: GameServer) -> list[str]:
    """A new leader may first see the server after its match, when the labels are all that is left of the ids."""
    return request_labels_of(
        merged(server, {"metadata": {"deletionTimestamp": None}, "status": {"state": states.ALLOCATED}})
    )


def _exit_code(server: GameServer, pod: Pod | None) -> int | None:
    for container in dig(pod, "status", "containerStatuses") or ():
        if container["name"] == server["spec"].get("container"):
            code: int | None = dig(container, "state", "terminated", "exitCode")
            return code
    return None
