#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: sdk_compatibility_info
short_description: Tell whether games keep working with another version of the SDK sidecar
version_added: 0.1.0
description:
  - Reports the sidecars that run in each fleet, and which SDK methods are guaranteed, at risk or broken once the
    sidecar is at O(target_version).
  - Stable methods are guaranteed for 10 releases after a game's SDK version, beta methods for 5, alpha methods not at
    all. A method is broken if it has moved between alpha, beta and stable, because that changes its path.
  - Versions are Agones' release numbers, from 1.40 on. This release of Muster serves the SDK of 1.60.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.namespaces
  - muster.agones.common.read_only
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  target_version:
    description: The version to move to, such as V(1.60) or V(1.60.0). Put it in quotes.
    type: str
    required: true
  sdk_version:
    description:
      - The version of the SDK that the games were built with. A cluster does not record it.
      - If you leave it out, the module assumes the version of each fleet's oldest sidecar. The games may be older than
        that.
    type: str
  methods:
    description: The methods that the games call, such as V(Ready). By default, all that are stable or beta in 1.60.
    type: list
    elements: str
  fleet:
    description: Only the fleet of this name.
    type: str
seealso:
  - module: muster.agones.fleet_info
"""

EXAMPLES = r"""
- name: Stop before an upgrade that would break the game
  muster.agones.sdk_compatibility_info:
    target_version: "1.60"
    sdk_version: "1.52"
    methods: [Ready, Health, Shutdown, AddListValue]
  register: compatibility
  failed_when: compatibility is failed or compatibility.verdict == 'broken'
"""

RETURN = r"""
verdict:
  description:
    - The worst verdict of all, V(guaranteed), V(at_risk) or V(broken).
    - Null if there is neither a fleet nor O(sdk_version) to judge.
  returned: success
  type: str
methods:
  description: For O(sdk_version), each method's C(name), C(verdict) and C(reason). Empty without that option.
  returned: success
  type: list
  elements: dict
  sample:
    - {name: AddListValue, verdict: at_risk, reason: its guarantee ended with 1.57; it has not changed since}
fleets:
  description:
    - One entry for each fleet, sorted by namespace and name. Servers that belong to no fleet are listed under an empty
      name.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The fleet's name., type: str}
    namespace: {description: Its namespace., type: str}
    sidecars:
      description:
        - One entry for each C(image) and C(version), with its number of C(servers).
        - C(version) is the tag of an image named C(agones-sdk), else the annotation C(agones.dev/sdk-version). It is
          null if it is unknown or before 1.40. C(image) is null without the right to list Pods.
        - C(keeps_unknown_fields) is false for the sidecar of 1.40, which drops the fields that newer releases added. It
          is also false if the version is unknown.
      type: list
      elements: dict
      sample: [{image: "muster:0.1.0", version: "1.60", servers: 12, keeps_unknown_fields: true}]
    sdk_version: {description: "The games' SDK version, given or assumed; null if unknown.", type: str}
    verdict: {description: The worst verdict on its methods. V(at_risk) if the SDK version is unknown., type: str}
    methods: {description: As RV(methods)., type: list, elements: dict}
"""

from ..module_utils._tasks.runner import Task, run_module
from ..module_utils._tasks.sdk_compatibility import assess_sdks

OPTIONS = {
    "target_version": {"type": "str", "required": True},
    "methods": {"type": "list", "elements": "str"},
    "all_namespaces": {"type": "bool", "default": False},
    **{option: {"type": "str"} for option in ("sdk_version", "fleet", "namespace")},
}

TASK = Task(assess_sdks, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
