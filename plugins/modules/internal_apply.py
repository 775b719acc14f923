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
  - Applies objects in order, by server-side apply. CRDs are established before any later object of another kind.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment: muster.agones.connection
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Shows each changed object before and after, without the values of Secrets.
    support: full
options:
  manifests:
    description: YAML texts, each with any number of objects.
    type: list
    elements: str
    required: true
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
  description: The objects that were created or changed.
  type: list
  elements: str
  returned: success
  sample: [Namespace muster-system]
"""

import itertools
import time
from collections.abc import Callable
from functools import partial

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._client import Client
from ..module_utils._errors import ApiError, ModuleError, NotFoundError, NotInstalledError, RejectedError
from ..module_utils._options import run_module
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.objects import Json, dig, is_deleting, name_of
from ..module_utils._rules.resources import Resource

FIELD_MANAGER = "muster-install"
BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")

OPTIONS: Json = {
    "manifests": {"type": "list", "elements": "str", "required": True},
    "until_refused": {
        "type": "dict",
        "options": {"definition": {"type": "dict", "required": True}, "words": {"type": "str", "required": True}},
    },
    "wait_timeout": {"type": "int", "default": 120},
}


def parse(manifests: list[str]) -> list[Json]:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return [document for text in manifests for document in yaml.load_all(text, loader) if document]
    except yaml.YAMLError as error:
        raise InvalidError("manifests", f"not valid YAML: {error}") from None


def locate(obj: Json) -> tuple[Resource, str | None]:
    kind = obj["kind"].lower()
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return Resource(obj["apiVersion"], obj["kind"], plural), obj["metadata"].get("namespace")


def title(obj: Json) -> str:
    return f"{obj['kind']} {'/'.join(filter(None, (obj['metadata'].get('namespace'), name_of(obj))))}"


def settings(obj: Json | None) -> Json:
    """The part of an object that an apply can change."""
    if obj is None:
        return {}
    return {key: value for key, value in obj.items() if key != "status"} | {
        "metadata": {key: value for key, value in obj["metadata"].items() if key not in BOOKKEEPING}
    }


def as_text(obj: Json) -> str:
    import yaml

    if obj.get("kind") == "Secret":
        obj = obj | {field: dict.fromkeys(obj[field], "(hidden)") for field in ("data", "stringData") if field in obj}
    return yaml.dump(obj, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)) if obj else ""


def apply(client: Client, obj: Json, *, after_changes: bool) -> tuple[Json, Json]:
    """The object's settings before and after."""
    resource, namespace = locate(obj)
    before = None
    try:
        before = client.get(resource, namespace, name_of(obj))
        if before and is_deleting(before):
            raise ModuleError(f"{title(obj)} is being deleted. Run again once it has gone.")
        after = client.request(
            "PATCH",
            resource.path(namespace, name_of(obj)),
            obj,
            query={"fieldManager": FIELD_MANAGER, "force": "true", "fieldValidation": "Strict"},
            content_type="application/apply-patch+yaml",
        )
    except (NotFoundError, NotInstalledError):
        # A dry run did not create the namespace or the CRD that this object needs.
        if not (client.dry_run and after_changes):
            raise
        after = obj
    return settings(before), settings(after)


def is_established(client: Client, crd: Json) -> bool:
    conditions = dig(client.get(*locate(crd), name_of(crd)), "status", "conditions") or []
    return any(item["type"] == "Established" and item["status"] == "True" for item in conditions)


def is_refused(client: Client, definition: Json, words: str) -> bool:
    try:
        client.create(*locate(definition), definition, dry_run=True)
    except RejectedError as error:
        return words in str(error)
    return False


def wait(probe: Callable[[], bool], seconds: int, failure: str) -> None:
    deadline = time.monotonic() + seconds
    while not probe():
        if time.monotonic() > deadline:
            raise ModuleError(f"{failure} after {seconds} s. Check the API server's log.")
        time.sleep(0.1)


def act(module: AnsibleModule, client: Client) -> Json:
    seconds = module.params["wait_timeout"]
    changes: dict[str, tuple[Json, Json]] = {}
    objects = parse(module.params["manifests"])
    for are_crds, group in itertools.groupby(objects, lambda obj: obj["kind"] == "CustomResourceDefinition"):
        batch = list(group)
        for obj in batch:
            try:
                before, after = apply(client, obj, after_changes=bool(changes))
            except ApiError as error:
                raise ModuleError(f"{title(obj)}: {error}", changed=bool(changes), applied=list(changes)) from None
            if before != after:
                changes[title(obj)] = before, after
        for crd in batch if are_crds and not module.check_mode else ():
            wait(partial(is_established, client, crd), seconds, f"{title(crd)} is not established")
    if module.params["until_refused"] and not module.check_mode:
        probe = partial(is_refused, client, **module.params["until_refused"])
        wait(probe, seconds, "The admission policies are not in effect")
    diff = [
        {"before_header": name, "after_header": name, "before": as_text(before), "after": as_text(after)}
        for name, (before, after) in changes.items()
        if module._diff
    ]
    return {"changed": bool(changes), "applied": list(changes), "diff": diff}


def main() -> None:
    run_module(act, OPTIONS)


if __name__ == "__main__":
    main()
