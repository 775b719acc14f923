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

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._client import Client
from ..module_utils._options import reporting, run_module
from ..module_utils._rules import names
from ..module_utils._rules.objects import Json, Key, dig, is_deleting, key_of, labels_of
from ..module_utils._rules.resources import FLEETS, GAMESERVERS, PODS
from ..module_utils._waiting import wait_for_fleet

OPTIONS: Json = {"image": {"type": "str", "required": True}, "wait_timeout": {"type": "int", "default": 600}}

SIDECAR_ANNOTATION = "muster/sidecar-image"


def outdated_fleets(client: Client, image: str) -> set[Key]:
    old_pods = {
        key_of(pod)
        for page in client.pages(PODS, None, labels=f"{names.ROLE_LABEL}=gameserver")
        for pod in page
        for container in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
        if container["name"] == names.SIDECAR_CONTAINER and container["image"] != image
    }
    return {
        (key_of(server)[0], labels_of(server)[names.FLEET_LABEL])
        for page in client.pages(GAMESERVERS, None, labels=names.FLEET_LABEL)
        for server in page
        if key_of(server) in old_pods
    }


def act(module: AnsibleModule, client: Client) -> Json:
    image = module.params["image"]
    outdated = outdated_fleets(client, image)
    before: Json = {}

    def report() -> Json:
        diff = {"before": before, "after": dict.fromkeys(before, image)}
        return {"changed": bool(before), "rolled": list(before), "diff": diff}

    with reporting(report):
        for fleet in client.list(FLEETS, None):
            if key_of(fleet) not in outdated or is_deleting(fleet):
                continue
            if (marked := dig(fleet, "spec", "template", "metadata", "annotations", SIDECAR_ANNOTATION)) != image:
                template = {"metadata": {"annotations": {SIDECAR_ANNOTATION: image}}}
                client.patch(FLEETS, *key_of(fleet), {"spec": {"template": template}})
                before["/".join(key_of(fleet))] = marked
            if not module.check_mode:
                wait_for_fleet(client, fleet, time.monotonic() + module.params["wait_timeout"])
    return report()


def main() -> None:
    run_module(act, OPTIONS)


if __name__ == "__main__":
    main()
