#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_autoscaler
short_description: Create, update or remove the autoscaler of a fleet
version_added: 0.1.0
description:
  - Brings a FleetAutoscaler to what the options or a manifest say. Status and the cluster's defaults never count as
    a change.
  - While it exists, M(muster.agones.fleet) leaves the fleet's size to it.
  - The V(Rate) policy and O(scale_down_delay) need Muster's control plane. Under Agones' they are refused.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.manifest
  - muster.agones.common
  - muster.agones.connection
options:
  state:
    description: V(absent) removes the autoscaler. Its fleet keeps the size that it has.
    type: str
    choices: [present, absent]
    default: present
  name:
    description:
      - The FleetAutoscaler's name. Of several manifests it picks one; for a single manifest it replaces the name.
    type: str
  fleet:
    description: The Fleet to size, in the same namespace. A new autoscaler needs one; it need not exist yet.
    type: str
  policy:
    description:
      - The whole policy, spelled as in a manifest. A new autoscaler needs one.
      - Its C(type) is V(Buffer), V(Counter), V(List), V(Rate), V(Webhook), V(Wasm), V(Schedule) or V(Chain), and its
        settings go under that name in lower case.
    type: dict
  sync_interval:
    description:
      - Seconds between two runs of the policy. The cluster's default is 30.
      - Under Muster, V(Buffer), V(Counter), V(List) and V(Rate) also run whenever the fleet changes.
    type: int
  scale_down_delay:
    description:
      - The fleet shrinks only to the largest size that the policy asked for in this many seconds, up to a day.
      - V(0) turns the delay off.
    type: int
  wait:
    description:
      - With O(state=present), wait until the autoscaler reports that it is able to scale. This does not wait for the
        servers; M(muster.agones.fleet) does.
      - With O(state=absent), wait until it is gone.
    type: bool
    default: false
seealso:
  - module: muster.agones.fleet_autoscaler_info
  - module: muster.agones.fleet
"""

EXAMPLES = r"""
- name: Keep five servers free
  muster.agones.fleet_autoscaler:
    name: arena
    fleet: arena
    policy:
      type: Buffer
      buffer: {bufferSize: 5, maxReplicas: 200}
    wait: true

- name: Size the buffer by demand, and shrink only after five quiet minutes
  muster.agones.fleet_autoscaler:
    name: arena
    fleet: arena
    policy:
      type: Rate
      rate: {minBufferSize: 5, maxReplicas: 200}
    scale_down_delay: 300

- name: Stop autoscaling
  muster.agones.fleet_autoscaler:
    name: arena
    state: absent
"""

RETURN = r"""
fleet_autoscaler:
  description: The FleetAutoscaler, or the first of several. In check mode, as it would be stored.
  returned: O(state=present)
  type: dict
fleet_autoscalers:
  description: Every FleetAutoscaler, in the order of the manifests.
  returned: O(state=present)
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.client import Client
from ..module_utils._kube.errors import ForbiddenError, ModuleError, NotInstalledError
from ..module_utils._kube.polling import polls
from ..module_utils._rules.autoscaling.autoscalers import (
    autoscaler_update,
    fleet_key_of,
    muster_only_fields,
    obstacle_of,
)
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.kube.objects import Json, key_of
from ..module_utils._rules.kube.resources import FLEET_AUTOSCALERS
from ..module_utils._rules.kube.shapes import FleetAutoscaler
from ..module_utils._rules.manifests.schema import plain
from ..module_utils._rules.servers.summaries import listed, presentable
from ..module_utils._tasks.autoscaling.autoscaled_fleets import autoscalers_of, removal_diff, remove_autoscaler
from ..module_utils._tasks.manifests.apply import Applier
from ..module_utils._tasks.manifests.reading import MANIFEST_OPTIONS, has_documents, read_manifests
from ..module_utils._tasks.manifests.validation import Validator
from ..module_utils._tasks.runner import reporting, require_range, run_module
from ..module_utils._tasks.waiting import WAIT_OPTIONS, deadline_from, wait_until_gone

OPTIONS = {
    **MANIFEST_OPTIONS,
    **WAIT_OPTIONS,
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "fleet": {"type": "str"},
    "policy": {"type": "dict"},
    "sync_interval": {"type": "int"},
    "scale_down_delay": {"type": "int"},
}


def manage(module: AnsibleModule, client: Client) -> Json:
    params = module.params
    require_range(params, "sync_interval", 1, 2**31 - 1)
    require_range(params, "scale_down_delay", 0, 86400)
    deadline = deadline_from(params, client)
    spec = {
        "fleetName": params["fleet"],
        "policy": params["policy"],
        "scaleDownDelaySeconds": params["scale_down_delay"],
    }
    if params["sync_interval"]:
        spec["sync"] = {"type": "FixedInterval", "fixedInterval": {"seconds": params["sync_interval"]}}
    manifests = read_manifests(params, FLEET_AUTOSCALERS, client.default_namespace, module.warn, spec)
    if params["state"] == "absent":
        return absent(client, manifests, deadline)
    return present(module, client, supported(module, client, manifests), deadline)


def supported(module: AnsibleModule, client: Client, manifests: list[Json]) -> list[Json]:
    """Refuses what Agones' control plane would not carry out. It never delays, so a delay of 0 is left out."""
    specs = [plain(manifest["spec"]) for manifest in manifests]
    if not any(muster_only_fields(spec) or "scaleDownDelaySeconds" in spec for spec in specs):
        return manifests
    if not Validator(client, FLEET_AUTOSCALERS, module.warn).lacks("scaleDownDelaySeconds"):
        return manifests
    for manifest, spec in zip(manifests, specs, strict=True):
        for field in muster_only_fields(spec):
            what, instead = (
                ("Rate", "use Buffer") if field.endswith(".type") else ("a scale-down delay", "leave it out")
            )
            raise InvalidError(field, f"{what} needs Muster's control plane, and this cluster has Agones'; {instead}")
        manifest["spec"].pop("scaleDownDelaySeconds", None)
    return manifests


def present(module: AnsibleModule, client: Client, manifests: list[Json], deadline: float | None) -> Json:
    applier = Applier(client, FLEET_AUTOSCALERS, autoscaler_update, module.warn, whole=has_documents(module.params))
    changes = applier.apply(manifests)
    autoscalers = [change.after for change in changes]

    def report() -> Json:
        diff = [change.diff for change in changes if change.write]
        shown = list(map(presentable, autoscalers))
        return {"changed": bool(diff), "diff": diff, "fleet_autoscaler": shown[0], "fleet_autoscalers": shown}

    with reporting(report):
        for change in changes:
            if change.write and (others := rivals(client, change.after)):
                fleet = "/".join(fleet_key_of(change.after))
                module.warn(f"Fleet {fleet} is also named by FleetAutoscaler {listed(others)}. Keep only one.")
        if deadline:
            autoscalers = [wait_until_able(client, autoscaler, deadline) for autoscaler in autoscalers]
    return report()


def rivals(client: Client, autoscaler: FleetAutoscaler) -> list[Json]:
    try:
        return [each for each in autoscalers_of(client, fleet_key_of(autoscaler)) if key_of(each) != key_of(autoscaler)]
    except ForbiddenError:
        return []  # only a warning depends on it


def wait_until_able(client: Client, autoscaler: FleetAutoscaler, deadline: float) -> Json:
    title = f"FleetAutoscaler {'/'.join(key_of(autoscaler))}"
    for _ in polls(deadline):
        if (current := client.get(FLEET_AUTOSCALERS, *key_of(autoscaler))) is None:
            raise ModuleError(f"{title} was deleted during the wait.")
        if (obstacle := obstacle_of(current)) is None:
            return current
    raise ModuleError(f"{title} cannot scale after wait_timeout: {obstacle}")


def absent(client: Client, manifests: list[Json], deadline: float | None) -> Json:
    try:
        found = [stored for manifest in manifests if (stored := client.get(FLEET_AUTOSCALERS, *key_of(manifest)))]
    except NotInstalledError:
        found = []
    removed: list[Json] = []

    def report() -> Json:
        return {"changed": bool(removed), "diff": list(map(removal_diff, removed))}

    with reporting(report):
        removed.extend(autoscaler for autoscaler in found if remove_autoscaler(client, autoscaler))
        if deadline and found and (left := wait_until_gone(client, FLEET_AUTOSCALERS, found, deadline)):
            raise ModuleError(f"FleetAutoscaler {listed(left)} is still there after wait_timeout; see its finalizers.")
    return report()


def main() -> None:
    run_module(
        manage,
        OPTIONS,
        mutually_exclusive=[("definition", "src")],
        required_one_of=[("name", "definition", "src")],
    )


if __name__ == "__main__":
    main()
