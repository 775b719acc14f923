#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_roll_fleets
short_description: Private to the control_plane role; rolls Fleets onto a sidecar
description:
  - Not for use outside this collection. It may change or go in any release.
  - Annotates the template of each Fleet that has a Pod with another sidecar, which starts a rollout, and waits for
    that before the next Fleet.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment: muster.agones.connection
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Shows each Fleet's annotation before and after.
    support: full
options:
  image:
    description: The sidecar that the controller gives new Pods.
    type: str
    required: true
  wait_timeout:
    description: Seconds to wait for each Fleet.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Roll every Fleet
  muster.agones.internal_roll_fleets:
    image: example.com/muster:2
"""

RETURN = r"""
rolled:
  description: The Fleets whose rollout was started.
  type: list
  elements: str
  returned: success
"""

import time
from collections import defaultdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.client import Client
from ..module_utils._rules import names
from ..module_utils._rules.kube.objects import Json, Key, annotations_of, dig, is_deleting, key_of, labels_of
from ..module_utils._rules.kube.resources import FLEETS, GAMESERVERS, PODS
from ..module_utils._rules.kube.shapes import Fleet
from ..module_utils._rules.servers import states
from ..module_utils._tasks.runner import reporting, run_module
from ..module_utils._tasks.waiting import wait_for_fleet

OPTIONS: Json = {"image": {"type": "str", "required": True}, "wait_timeout": {"type": "int", "default": 600}}

SIDECAR_ANNOTATION = "muster/sidecar-image"


def outdated_servers(client: Client, image: str) -> dict[Key, list[Json]]:
    """By Fleet."""
    old_pods = {
        key_of(pod)
        for page in client.pages(PODS, None, labels=f"{names.ROLE_LABEL}=gameserver")
        for pod in page
        for container in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
        if container["name"] == names.SIDECAR_CONTAINER and container["image"] != image
    }
    outdated = defaultdict(list)
    for page in client.pages(GAMESERVERS, None, labels=names.FLEET_LABEL):
        for server in page:
            if key_of(server) in old_pods:
                outdated[key_of(server)[0], labels_of(server)[names.FLEET_LABEL]].append(server)
    return outdated


def mark_for(fleet: Fleet, marked: str, image: str, outdated: list[Json]) -> str:
    """The annotation under which every idle server gets this sidecar."""
    if marked.partition(" ")[0] != image:
        return image
    # The controller has had another sidecar since this template was rolled out, so it must change again.
    idle = [server for server in outdated if not states.is_in_use(server) and not states.is_leaving(server)]
    if any(annotations_of(server).get(SIDECAR_ANNOTATION) == marked for server in idle):
        return f"{image} ({fleet['metadata']['generation']})"
    return marked


def act(module: AnsibleModule, client: Client) -> Json:
    image = module.params["image"]
    outdated = outdated_servers(client, image)
    before: Json = {}
    after: Json = {}

    def report() -> Json:
        return {"changed": bool(before), "rolled": list(before), "diff": {"before": before, "after": after}}

    with reporting(report):
        for fleet in client.list(FLEETS, None):
            if key_of(fleet) not in outdated or is_deleting(fleet):
                continue
            marked = dig(fleet, "spec", "template", "metadata", "annotations", SIDECAR_ANNOTATION) or ""
            if (mark := mark_for(fleet, marked, image, outdated[key_of(fleet)])) != marked:
                template = {"metadata": {"annotations": {SIDECAR_ANNOTATION: mark}}}
                client.patch(FLEETS, *key_of(fleet), {"spec": {"template": template}})
                name = "/".join(key_of(fleet))
                before[name], after[name] = marked, mark
            if not module.check_mode:
                wait_for_fleet(client, fleet, time.monotonic() + module.params["wait_timeout"])
    return report()


def main() -> None:
    run_module(act, OPTIONS)


if __name__ == "__main__":
    main()
