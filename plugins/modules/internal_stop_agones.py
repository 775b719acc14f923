#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_stop_agones
short_description: Private to the control_plane role; stops Agones' control plane
description:
  - Not for use outside this collection. It may change or go in any release.
  - Scales Agones' Deployments to 0, waits until none of its controllers can act, then deletes its webhooks and
    its APIService.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment: muster.agones.connection
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Names what it stops and deletes.
    support: full
options:
  wait_timeout:
    description: Seconds for each wait.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Stop Agones
  muster.agones.internal_stop_agones:
    wait_timeout: 60
"""

RETURN = r"""
removed:
  description: What was stopped or deleted.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._install.agones import find_upstream
from ..module_utils._install.objects import locate, removal_diff, title
from ..module_utils._kube.client import Client
from ..module_utils._kube.polling import wait_until_clear
from ..module_utils._rules.kube.objects import Json
from ..module_utils._tasks.runner import reporting, run_module

OPTIONS: Json = {"wait_timeout": {"type": "int", "default": 120}}


def still_acting(client: Client) -> str:
    upstream = find_upstream(client)
    if not (signs := ", ".join(map(title, upstream.scaled_up + upstream.running))):
        return ""
    return f"Agones may still act ({signs}), so Muster was not started. Stop what keeps it running, and run again."


def act(module: AnsibleModule, client: Client) -> Json:
    removed: list[str] = []

    def report() -> Json:
        return {"changed": bool(removed), "removed": removed, "diff": removal_diff(removed)}

    upstream = find_upstream(client)
    with reporting(report):
        for deployment in upstream.scaled_up:
            client.patch(*locate(deployment), {"spec": {"replicas": 0}})
            removed.append(f"{title(deployment)} (scaled to 0)")
        if not module.check_mode:
            wait_until_clear(lambda: still_acting(client), module.params["wait_timeout"])
        # Last, so that until here, scaling Agones up again is all that it takes to go back.
        for hook in upstream.hooks:
            client.delete(*locate(hook))
            removed.append(title(hook))
    return report()


def main() -> None:
    run_module(act, OPTIONS)


if __name__ == "__main__":
    main()
