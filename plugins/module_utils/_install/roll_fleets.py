"""Private. After an upgrade, rolls each Fleet onto the new sidecar, one Fleet at a time."""

from __future__ import annotations

import time
from collections import defaultdict
from typing import TypedDict

from .._kube.client import Client
from .._rules import names
from .._rules.install.sidecars import SIDECAR_ANNOTATION, current_mark, wanted_mark
from .._rules.kube.objects import Key, is_deleting, key_of, labels_of
from .._rules.kube.resources import FLEETS, GAMESERVERS, PODS
from .._rules.kube.shapes import GameServer
from .._rules.sdk.compatibility import sidecar_image
from .._tasks.fleets.rollout_wait import wait_for_fleets
from .._tasks.results import Result
from .._tasks.runner import Module, reporting


class RollOptions(TypedDict):
    image: str
    wait_timeout: int


class RollResult(Result):
    rolled: list[str]


def roll_fleets(module: Module[RollOptions], client: Client) -> RollResult:
    image = module.params["image"]
    outdated = _outdated_servers(client, image)
    before: dict[str, str] = {}
    after: dict[str, str] = {}

    def report() -> RollResult:
        return {"changed": bool(before), "rolled": list(before), "diff": {"before": before, "after": after}}

    with reporting(report):
        for fleet in client.list(FLEETS, None):
            if key_of(fleet) not in outdated or is_deleting(fleet):
                continue
            marked, rolling = current_mark(fleet), fleet
            if (mark := wanted_mark(fleet, image, outdated[key_of(fleet)])) != marked:
                template = {"metadata": {"annotations": {SIDECAR_ANNOTATION: mark}}}
                rolling = client.patch(FLEETS, *key_of(fleet), {"spec": {"template": template}})
                name = "/".join(key_of(fleet))
                before[name], after[name] = marked, mark
            if not client.dry_run:
                wait_for_fleets(client, [rolling], time.monotonic() + module.params["wait_timeout"], module.warn)
    return report()


def _outdated_servers(client: Client, image: str) -> dict[Key, list[GameServer]]:
    """Finds the servers whose Pod runs another sidecar than `image`, by Fleet."""
    pages = client.pages(PODS, None, labels=f"{names.ROLE_LABEL}=gameserver")
    old_pods = {key_of(pod) for page in pages for pod in page if sidecar_image(pod) not in (None, image)}
    outdated = defaultdict(list)
    for page in client.pages(GAMESERVERS, None, labels=names.FLEET_LABEL):
        for server in page:
            if key_of(server) in old_pods:
                outdated[key_of(server)[0], labels_of(server)[names.FLEET_LABEL]].append(server)
    return outdated
