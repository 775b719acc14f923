#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_preflight
short_description: Private to the control_plane role; checks a cluster
description:
  - Not for use outside this collection. It may change or go in any release.
  - Fails with everything about the cluster that stands in the way, and writes nothing.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment: muster.agones.connection
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Changes nothing, so it has no diff.
    support: none
options:
  purpose:
    description: What the role is about to do.
    type: str
    choices: [install, upgrade, takeover, uninstall, leave]
    required: true
  namespace:
    description: The control plane's namespace.
    type: str
    required: true
  runtime:
    description: Where the services run.
    type: str
    choices: [cluster, host]
    required: true
  settings:
    description: For a takeover, the role's settings to compare with those of Agones.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Check before an installation
  muster.agones.internal_preflight:
    purpose: install
    namespace: muster-system
    runtime: cluster
"""

RETURN = r"""
problems:
  description: What stands in the way.
  type: list
  elements: str
  returned: always
"""

from collections.abc import Iterator

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._install import objects as installed
from ..module_utils._install.agones import WEBHOOK_KINDS, find_upstream
from ..module_utils._kube.client import Client, in_parallel
from ..module_utils._kube.errors import ModuleError
from ..module_utils._rules.install.preflight import takeover_problems, version_problems
from ..module_utils._rules.kube import resources
from ..module_utils._rules.kube.objects import Json, dig
from ..module_utils._tasks.runner import run_module

OPTIONS: Json = {
    "purpose": {"type": "str", "choices": ["install", "upgrade", "takeover", "uninstall", "leave"], "required": True},
    "namespace": {"type": "str", "required": True},
    "runtime": {"type": "str", "choices": ["cluster", "host"], "required": True},
    "settings": {"type": "dict", "default": {}},
}

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
GAME_KINDS = (resources.FLEETS, resources.GAMESERVER_SETS, resources.GAMESERVERS, resources.FLEET_AUTOSCALERS)


def needed_rights(purpose: str) -> list[tuple[str, str, str]]:
    """Verb, group and resource, each in all namespaces."""
    own = (*installed.SERVICE_KINDS, *installed.BASE_KINDS, installed.CRDS)
    needs = [("get list", own), ("list", (*WEBHOOK_KINDS, resources.LEASES, resources.PODS, *GAME_KINDS))]
    if purpose in ("uninstall", "leave"):
        needs += [
            ("get delete", (*own, resources.LEASES)),
            ("get patch delete", GAME_KINDS),
            ("patch", (resources.SECRETS,)),
        ]
    else:
        needs += [
            ("get create patch", (*own, resources.NAMESPACES)),
            ("delete", installed.SERVICE_KINDS + (WEBHOOK_KINDS if purpose == "takeover" else ())),
            ("bind escalate", (installed.CLUSTER_ROLES, installed.ROLES)),
            ("create", (installed.resource_for("v1", "ConfigMap"),)),
            ("list", (resources.ALLOCATION_POLICIES,)),
        ]
    if purpose == "upgrade":
        needs.append(("get patch", (resources.FLEETS,)))
    return sorted(
        {
            (verb, kind.api_version.rpartition("/")[0], kind.plural)
            for verbs, kinds in needs
            for verb in verbs.split()
            for kind in kinds
        }
    )


def rights_problems(module: AnsibleModule) -> Iterator[str]:
    reviewer = Client(module.params)  # A review stores nothing, so it need not be a dry run.

    def is_allowed(right: tuple[str, str, str]) -> bool:
        attributes = dict(zip(("verb", "group", "resource"), right, strict=True))
        return bool(
            reviewer.request("POST", REVIEWS, {"spec": {"resourceAttributes": attributes}})["status"]["allowed"]
        )

    if is_allowed(("*", "*", "*")):
        return
    rights = needed_rights(module.params["purpose"])
    missing: dict[str, list[str]] = {}
    for (verb, group, plural), allowed in zip(rights, in_parallel(is_allowed, rights), strict=True):
        if not allowed:
            missing.setdefault(f"{plural}.{group}".rstrip("."), []).append(verb)
    for kind, verbs in sorted(missing.items()):
        yield f"These credentials need the right to {', '.join(verbs)} {kind}, cluster-wide."


def muster_problems(client: Client, params: Json) -> Iterator[str]:
    binding = client.get(installed.CLUSTER_ROLE_BINDINGS, None, "muster-controller")
    if not (subjects := dig(binding, "subjects")):
        if params["purpose"] == "upgrade":
            yield "Muster is not installed here. Run muster.agones.install, or check the kubeconfig's context."
        return
    if (home := subjects[0].get("namespace")) != params["namespace"]:
        yield f"Muster is installed in namespace {home}. Set control_plane_namespace to that."
    for runtime, resource, name in (
        ("cluster", installed.DEPLOYMENTS, "muster-controller"),
        ("host", resources.SECRETS, "muster-controller-token"),
    ):
        if runtime != params["runtime"] and client.get(resource, home, name):
            yield (
                f"Muster is installed with control_plane_runtime={runtime}. Set that; to change it, "
                "first run muster.agones.uninstall with control_plane_uninstall_keep_servers=true."
            )


def upstream_problems(client: Client, params: Json) -> Iterator[str]:
    upstream = find_upstream(client)
    if params["purpose"] == "takeover":
        if not client.get(installed.CRDS, None, "gameservers.agones.dev"):
            yield "Agones is not installed here. Run muster.agones.install, or check the kubeconfig's context."
        elif upstream.signs and not upstream.deployments and not params["settings"]["stopped_by_hand"]:
            yield (
                "Agones' controllers are not Deployments of this cluster, so the role cannot stop them. "
                "Stop them, then set control_plane_takeover_stopped_by_hand=true."
            )
        servers = installed.everywhere(client, resources.GAMESERVERS)
        yield from takeover_problems(upstream.deployments, servers, params["settings"] | params)
    elif upstream.signs and params["purpose"] != "leave":
        advice = (
            "The game servers may be its own; set control_plane_uninstall_keep_servers=true to remove only Muster."
            if params["purpose"] == "uninstall"
            else "Run muster.agones.takeover to replace it."
        )
        yield f"Another control plane, Agones, is present ({', '.join(upstream.signs)}). {advice}"


def act(module: AnsibleModule, client: Client) -> Json:
    problems = list(version_problems(client.request("GET", "/version").get("gitVersion", "of an unknown version")))
    # The other checks need those rights themselves.
    problems += list(rights_problems(module)) or [
        *muster_problems(client, module.params),
        *upstream_problems(client, module.params),
    ]
    if problems:
        raise ModuleError("\n".join(["Nothing was changed, because:", *problems]), problems=problems)
    return {"changed": False, "problems": []}


def main() -> None:
    run_module(act, OPTIONS)


if __name__ == "__main__":
    main()
