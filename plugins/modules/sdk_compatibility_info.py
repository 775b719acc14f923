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
    all. A method is broken if it moved to another level, and so to another path.
  - Versions are those of Agones, from 1.40. This release of Muster serves the SDK of 1.60.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common
  - muster.agones.connection
attributes:
  diff_mode:
    description: Shows what changed, or would change.
    support: N/A
    details: This module changes nothing.
options:
  target_version:
    description: The version to move to, such as V(1.60) or V(1.60.0). Put it in quotes.
    type: str
    required: true
  sdk_version:
    description:
      - The version of the SDK that the games were built with. A cluster does not record it.
      - Without it, each fleet's games are taken to be as old as its oldest sidecar, though they may be older.
    type: str
  methods:
    description: The methods that the games call, such as V(Ready). By default, all that are stable or beta in 1.60.
    type: list
    elements: str
  fleet:
    description: Only the fleet of this name.
    type: str
  namespace:
    description: The namespace. Defaults to that of the kubeconfig's context, then to V(default).
    type: str
  all_namespaces:
    description: Look in every namespace, whatever O(namespace) says.
    type: bool
    default: false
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
  description: By namespace and name. A namespace's servers that belong to no fleet come under an empty name.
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
        - C(keeps_unknown_fields) is false up to 1.40, whose sidecar drops the fields of newer releases, and where the
          version is null.
      type: list
      elements: dict
      sample: [{image: "muster:0.1.0", version: "1.60", servers: 12, keeps_unknown_fields: true}]
    sdk_version: {description: "The games' SDK version, given or assumed; null if unknown.", type: str}
    verdict: {description: The worst among its methods. V(at_risk) if their version is unknown., type: str}
    methods: {description: As RV(methods)., type: list, elements: dict}
"""

from collections import Counter, defaultdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.client import Client
from ..module_utils._kube.errors import ForbiddenError
from ..module_utils._rules import names
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.fields import shown
from ..module_utils._rules.kube import syntax
from ..module_utils._rules.kube.objects import Json, Key, annotations_of, key_of, labels_of, name_of
from ..module_utils._rules.kube.resources import FLEETS, GAMESERVERS, PODS
from ..module_utils._rules.manifests.schema import did_you_mean
from ..module_utils._rules.sdk import versions
from ..module_utils._rules.sdk.versions import METHODS
from ..module_utils._rules.servers.defaults import dev_address
from ..module_utils._tasks.runner import run_module
from ..module_utils._tasks.selection import namespace_from

OPTIONS = {
    "target_version": {"type": "str", "required": True},
    "methods": {"type": "list", "elements": "str"},
    "all_namespaces": {"type": "bool", "default": False},
    **{option: {"type": "str"} for option in ("sdk_version", "fleet", "namespace")},
}

Sidecars = Counter[tuple[str | None, int | None]]
"""Servers by their sidecar's image and version."""


def assess(module: AnsibleModule, client: Client) -> Json:
    params = module.params
    target = versions.parse_version(params["target_version"], "target_version")
    built = None if params["sdk_version"] is None else versions.parse_version(params["sdk_version"], "sdk_version")
    methods = methods_from(params["methods"])
    fleets = []
    for (namespace, name), sidecars in sorted(sidecars_by_fleet(module, client).items()):
        # 0 stands for unknown: such a sidecar may be older than any.
        version = built or min((version or 0 for _, version in sidecars), default=0) or None
        verdicts = judged(methods, version, target)
        fleets.append(
            {
                "name": name,
                "namespace": namespace,
                "sidecars": described(sidecars),
                "sdk_version": version and f"1.{version}",
                "verdict": worst(verdicts) or versions.AT_RISK,
                "methods": verdicts,
            }
        )
    overall = judged(methods, built, target)
    return {"changed": False, "verdict": worst([*overall, *fleets]), "methods": overall, "fleets": fleets}


def methods_from(given: list[str] | None) -> list[str]:
    if given is None:
        return [name for name, method in METHODS.items() if method.level_in(versions.NEWEST) != versions.ALPHA]
    if not given:
        raise InvalidError("methods", "is empty; name a method, or leave the option out")
    for name in given:
        if name not in METHODS:
            raise InvalidError("methods", f"{shown(name)} is not an SDK method; {did_you_mean(name, METHODS)}")
    return list(dict.fromkeys(given))


def sidecars_by_fleet(module: AnsibleModule, client: Client) -> dict[Key, Sidecars]:
    only = None if module.params["fleet"] is None else syntax.check_name(module.params["fleet"], "fleet")
    namespace = None if module.params["all_namespaces"] else namespace_from(module.params, client)
    found: dict[Key, Sidecars] = defaultdict(Counter)
    found.update({key_of(each): Counter() for each in client.list(FLEETS, namespace) if only in (None, name_of(each))})
    images = sidecar_images(module, client, namespace)
    for page in client.pages(GAMESERVERS, namespace, labels=f"{names.FLEET_LABEL}={only}" if only else ""):
        for server in page:
            if dev_address(server) or (images is not None and key_of(server) not in images):
                continue
            image = (images or {}).get(key_of(server))
            version = versions.sidecar_version(image, annotations_of(server).get(names.SDK_VERSION_ANNOTATION))
            found[key_of(server)[0], labels_of(server).get(names.FLEET_LABEL, "")][image, version] += 1
    return found


def sidecar_images(module: AnsibleModule, client: Client, namespace: str | None) -> dict[Key, str] | None:
    try:
        return {
            key_of(pod): container["image"]
            for page in client.pages(PODS, namespace, labels=f"{names.ROLE_LABEL}=gameserver")
            for pod in page
            for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
            if container["name"] == names.SIDECAR_CONTAINER
        }
    except ForbiddenError:
        module.warn("These credentials cannot list Pods, so versions are the controller's, whatever the sidecar image.")
        return None


def described(sidecars: Sidecars) -> list[Json]:
    return [
        {
            "image": image,
            "version": version and f"1.{version}",
            "servers": sidecars[image, version],
            "keeps_unknown_fields": (version or 0) > versions.LAST_WHOLE_WRITER,
        }
        for image, version in sorted(sidecars, key=lambda key: (key[1] or 0, key[0] or ""))
    ]


def judged(methods: list[str], built: int | None, target: int) -> list[Json]:
    verdicts = {name: versions.judge(name, built, target) for name in methods} if built else {}
    return [{"name": name, "verdict": verdict, "reason": reason} for name, (verdict, reason) in verdicts.items()]


def worst(entries: list[Json]) -> str | None:
    return max((entry["verdict"] for entry in entries), key=versions.VERDICTS.index, default=None)


def main() -> None:
    run_module(assess, OPTIONS)


if __name__ == "__main__":
    main()
