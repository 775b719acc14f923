"""The templates inside a manifest, which a CRD describes only in part, and how they are checked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import reduce

from .. import names
from ..errors import InvalidError
from ..kube import syntax
from ..kube.objects import Json, controller_of, dig
from ..kube.patches import merged
from ..kube.shapes import Object, Pod
from ..matches import limits
from ..servers.counters_and_lists import SECTIONS

_METADATA = {"$ref": "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}
_POD_TEMPLATE = {"$ref": "io.k8s.api.core.v1.PodTemplateSpec"}
# The templates inside each kind, outermost first. The last is the Pod's.
_TEMPLATES = {
    "Fleet": (("spec", "template"), ("spec", "template", "spec", "template")),
    "GameServer": (("spec", "template"),),
    "FleetAutoscaler": (),
    "GameServerAllocationPolicy": (),
}


def with_template_schemas(schema: Json, kind: str) -> Json:
    """Adds Kubernetes' own schemas for the metadata and for the Pod template."""
    templates = _TEMPLATES[kind]
    for path in ((), *templates[:-1]):
        schema = _grafted(schema, (*path, "metadata"), _METADATA)
    return _grafted(schema, templates[-1], _POD_TEMPLATE) if templates else schema


def check_metadata(manifest: Object, kind: str) -> None:
    """Checks the labels and annotations of the object and of each template inside it."""
    for path in ((), *_TEMPLATES[kind]):
        for key, check in (("labels", syntax.check_labels), ("annotations", syntax.check_annotations)):
            if isinstance(entries := dig(manifest, *path, "metadata", key), dict):
                given = {name: value for name, value in entries.items() if value is not None}
                check(given, ".".join((*path, "metadata", key)))


def check_limits(obj: Object, kind: str) -> None:
    """A limit that is faulty or in the wrong place would be ignored."""
    if not (paths := ((), *_TEMPLATES[kind]))[1:]:
        return
    server = paths[-2]
    home = ".".join((*server, "metadata.annotations"))
    for path in paths:
        if path != server and (stray := limits.KEYS.intersection(dig(obj, *path, "metadata", "annotations") or ())):
            raise InvalidError(
                ".".join((*path, "metadata.annotations")), f"{min(stray)} has no effect here; move it to {home}"
            )
    annotations = dig(obj, *server, "metadata", "annotations") or {}
    if kind == "GameServer" and names.MAX_IDLE_SECONDS_ANNOTATION in annotations and not controller_of(obj):
        raise InvalidError(home, f"{names.MAX_IDLE_SECONDS_ANNOTATION} needs a Fleet, which replaces the server")
    tallies = [key for section in SECTIONS.values() for key in dig(obj, *server, "spec", section) or ()]
    limits.checked_limits(annotations, tallies, home)


def trial_pod(obj: Object, kind: str) -> Pod | None:
    """A Pod made from the object's Pod template, or None if this kind has no such template."""
    if not _TEMPLATES[kind]:
        return None
    template = dig(obj, *_TEMPLATES[kind][-1])
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": "muster-check-",
            "labels": dig(template, "metadata", "labels"),
            "annotations": dig(template, "metadata", "annotations"),
        },
        "spec": dig(template, "spec"),
    }


def _grafted(schema: Json, path: tuple[str, ...], branch: Mapping[str, object]) -> Json:
    return merged(schema, reduce(lambda inner, key: {"properties": {key: inner}}, reversed(path), dict(branch)))


def problem_with_template(status: Mapping[str, object], kind: str) -> str:
    """What the refusal of a trial Pod says about the template. It is empty if the refusal has another cause."""
    prefix = ".".join(_TEMPLATES[kind][-1])
    causes = [cause for cause in dig(status, "details", "causes") or () if cause.get("field")]
    if status.get("reason") == "Invalid" and causes:
        return "; ".join(f"{prefix}.{cause['field']}: {cause.get('message')}" for cause in causes)
    _before, undecodable, problem = str(status.get("message", "")).partition("cannot be handled as a Pod: ")
    if not undecodable:
        return ""
    return f"{prefix}: " + re.sub(r'field "(?=spec\.|metadata\.)', f'field "{prefix}.', problem)
