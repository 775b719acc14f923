#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_apply
short_description: Private to the control_plane role; applies its objects
description:
  - Not for use outside this collection. It may change or go in any release.
  - Applies objects in order, by server-side apply. Waits for CRDs, Deployments and APIServices to work.
  - Refuses a CRD that would drop stored fields, and rolls back Deployments that do not become healthy.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment: muster.agones.connection
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Shows each changed object before and after, without certificates or the values of Secrets.
    support: full
options:
  manifests:
    description: YAML texts, each with any number of objects.
    type: list
    elements: str
    required: true
  part:
    description: The value of each object's label C(muster/part).
    type: str
    choices: [base, services]
    default: base
  prune:
    description: Afterwards, delete the part's other Deployments, Services, disruption budgets and APIServices.
    type: bool
    default: false
  until_refused:
    description: Afterwards, create an object as a dry run until admission refuses it with the given words.
    type: dict
    suboptions:
      definition:
        description: The object.
        type: dict
        required: true
      words:
        description: Part of the refusal.
        type: str
        required: true
  wait_timeout:
    description: Seconds for each wait.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Apply a file
  muster.agones.internal_apply:
    manifests:
      - "{{ lookup('ansible.builtin.file', 'objects.yml') }}"
"""

RETURN = r"""
applied:
  description: The objects that were created, changed or deleted.
  type: list
  elements: str
  returned: success
  sample: [Namespace muster-system]
"""

from functools import partial

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._install.apply import Installer
from ..module_utils._install.objects import locate
from ..module_utils._kube.client import Client
from ..module_utils._kube.errors import RejectedError
from ..module_utils._kube.polling import wait_until_clear
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.kube.objects import Json, dig
from ..module_utils._rules.kube.patches import merged
from ..module_utils._rules.kube.shapes import Object
from ..module_utils._tasks.runner import reporting, run_module

OPTIONS: Json = {
    "manifests": {"type": "list", "elements": "str", "required": True},
    "part": {"type": "str", "choices": ["base", "services"], "default": "base"},
    "prune": {"type": "bool", "default": False},
    "until_refused": {
        "type": "dict",
        "options": {"definition": {"type": "dict", "required": True}, "words": {"type": "str", "required": True}},
    },
    "wait_timeout": {"type": "int", "default": 120},
}

KUBECTL_COPY = "kubectl.kubernetes.io/last-applied-configuration"


def parse(manifests: list[str]) -> list[Json]:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return [document for text in manifests for document in yaml.load_all(text, loader) if document]
    except yaml.YAMLError as error:
        raise InvalidError("manifests", f"not valid YAML: {error}") from None


def as_text(obj: Object) -> str:
    import yaml

    if obj.get("kind") == "Secret":
        obj = obj | {field: dict.fromkeys(obj[field], "(hidden)") for field in ("data", "stringData") if field in obj}
    if dig(obj, "spec", "caBundle"):
        obj = merged(obj, {"spec": {"caBundle": "(hidden)"}})
    # kubectl's copy of the object holds what was just hidden.
    if dig(obj, "metadata", "annotations", KUBECTL_COPY):
        obj = merged(obj, {"metadata": {"annotations": {KUBECTL_COPY: "(hidden)"}}})
    return yaml.dump(obj, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)) if obj else ""


def unless_refused(client: Client, definition: Json, words: str) -> str:
    try:
        client.create(*locate(definition)[:2], definition, dry_run=True)
    except RejectedError as error:
        if words in str(error):
            return ""
    return "the admission policies are not in effect. Check the API server's log."


def act(module: AnsibleModule, client: Client) -> Json:
    params = module.params
    installer = Installer(client, params["part"], params["wait_timeout"])
    objects = parse(params["manifests"])

    def report() -> Json:
        return {"changed": bool(installer.changes), "applied": list(installer.changes)}

    with reporting(report):
        installer.install(objects)
        if params["prune"]:
            installer.prune(objects)
        if params["until_refused"] and not module.check_mode:
            wait_until_clear(partial(unless_refused, client, **params["until_refused"]), params["wait_timeout"])
    diff = [
        {"before_header": name, "after_header": name, "before": as_text(before), "after": as_text(after)}
        for name, (before, after) in installer.changes.items()
        if module._diff
    ]
    return report() | {"diff": diff}


def main() -> None:
    run_module(act, OPTIONS)


if __name__ == "__main__":
    main()
