"""Private. Finds the accounts of matches: running ones on their servers, and ended ones in Events."""

from __future__ import annotations

import time
from typing import TypedDict

from ..._kube.client import Client
from ..._kube.missing import warn_of_missing_selection
from ..._rules.allocation.request_ids import request_label, request_labels_of
from ..._rules.diagnosis.matches import EVENT_LABEL, Account, account_in, running_account
from ..._rules.kube import syntax
from ..._rules.kube.resources import EVENTS, GAMESERVERS
from ..._rules.names import FLEET_LABEL
from ..._rules.nodes.match_endings import is_in_match
from ..runner import Module, require_not_empty
from ..selection import label_selector, namespace_from


class MatchInfoOptions(TypedDict):
    namespace: str | None
    all_namespaces: bool
    name: str | None
    request_id: str | None
    fleet: str | None


def list_matches(module: Module[MatchInfoOptions], client: Client) -> dict[str, object]:
    params = module.params
    require_not_empty(params, "request_id")
    namespace = None if params["all_namespaces"] else namespace_from(params, client)
    selector = label_selector({"selector": None, "fleet": params["fleet"]})
    name = None if params["name"] is None else syntax.check_name(params["name"], "name")
    found = accounts(client, namespace, name=name, request_id=params["request_id"], fleet=params["fleet"])
    if not found:
        warn_of_missing_selection(module.warn, client, namespace, selector)
    return {"changed": False, "matches": found}


def accounts(
    client: Client,
    namespace: str | None,
    *,
    name: str | None = None,
    request_id: str | None = None,
    fleet: str | None = None,
) -> list[Account]:
    """Those that meet every filter, the latest first."""
    label = request_label(request_id) if request_id else ""
    labels = ",".join(filter(None, [label, fleet and f"{FLEET_LABEL}={fleet}"]))
    # Servers come first, so that a match that ends between the two readings is not missed.
    servers = client.list(GAMESERVERS, namespace, labels=labels, fields=f"metadata.name={name}" if name else "")
    now = time.time()
    running = [
        running_account(server, now)
        for server in servers
        if is_in_match(server) and (not label or label in request_labels_of(server))
    ]
    events = client.list(EVENTS, namespace, labels=",".join(filter(None, [EVENT_LABEL, label])))
    ended = [
        each
        for each in map(account_in, events)
        if each and name in (None, each["server"]) and fleet in (None, each["fleet"])
    ]
    return sorted([*running, *ended], key=lambda each: (str(each["started"]), str(each["server"])), reverse=True)
