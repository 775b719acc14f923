"""Applies a manifest to a stored object: sets what it says, removes what it used to say, and keeps all else.

An annotation on the object, called the record here, names the fields that were last applied. A later manifest may
remove only those.
"""

from __future__ import annotations

import json
from typing import Any, Final, TypeAlias

from .. import names
from ..autoscaling.autoscalers import POLICY_BLOCKS
from ..kube.equivalence import equivalent
from ..kube.objects import Json, annotations_of, dig
from ..kube.patches import difference
from ..kube.shapes import Metadata, Object, Unstructured

Fields: TypeAlias = dict[str, "Fields"]
"""The names of an object's fields, each with the names of the fields inside it."""

_RECORD_VERSION: Final = 1
_SECTIONS: Final = ("metadata", "spec")
_ALL: Final = "*"
# The fields of a GameServer template that this release knows. If an object has no record, a manifest owns these.
_KNOWN_TEMPLATE: Final[Json] = {
    "metadata": _ALL,
    "spec": {
        **dict.fromkeys(("template", "container", "scheduling"), _ALL),
        "ports": {_ALL: dict.fromkeys(("range", "portPolicy", "protocol", "container", "containerPort", "hostPort"))},
        "health": dict.fromkeys(("disabled", "periodSeconds", "initialDelaySeconds", "failureThreshold")),
        "sdkServer": dict.fromkeys(("logLevel", "grpcPort", "httpPort")),
        "eviction": {"safe": _ALL},
        "players": {"initialCapacity": _ALL},
        "counters": {_ALL: dict.fromkeys(("count", "capacity"))},
        "lists": {_ALL: dict.fromkeys(("values", "capacity"))},
    },
}
# What this release knows of an autoscaler's policy, for the same purpose.
_ENDPOINT: Final[Json] = {
    **dict.fromkeys(("url", "caBundle")),
    "service": dict.fromkeys(("name", "namespace", "path", "port")),
}
_SIMPLE_POLICY: Final[Json] = {
    "type": _ALL,
    "buffer": dict.fromkeys(("bufferSize", "minReplicas", "maxReplicas")),
    **{kind: dict.fromkeys(("key", "bufferSize", "minCapacity", "maxCapacity")) for kind in ("counter", "list")},
    "rate": {
        **dict.fromkeys(("minReplicas", "maxReplicas", "minBufferSize", "maxBufferSize")),
        **dict.fromkeys(("windowSeconds", "headroomPercent", "initialStartupSeconds")),
    },
    "webhook": _ENDPOINT,
    "wasm": {"from": {"url": _ENDPOINT}, **dict.fromkeys(("function", "config", "hash"))},
}
_CHAIN_ENTRY: Final[Json] = _SIMPLE_POLICY | {
    "id": _ALL,
    "schedule": {
        "between": dict.fromkeys(("start", "end")),
        "activePeriod": dict.fromkeys(("timezone", "startCron", "duration")),
        "policy": _SIMPLE_POLICY,
    },
}
_KNOWN_POLICY: Final[Json] = _CHAIN_ENTRY | {"chain": {_ALL: _CHAIN_ENTRY}}
# An entry of these maps is removed as a whole, even if another writer set some of its fields.
_NAMED_ENTRIES: Final = frozenset({"counters", "lists"})
# These blocks are also removed as a whole. With only another writer's fields left, they would be invalid.
_WHOLE: Final = frozenset({*POLICY_BLOCKS, "service"})


def content_of(obj: Object) -> Unstructured:
    """The part of an object that a manifest describes: its labels, its annotations and its spec."""
    annotations = dig(obj, "metadata", "annotations")
    if isinstance(annotations, dict):
        annotations = {key: value for key, value in annotations.items() if key != names.APPLIED_FIELDS_ANNOTATION}
    metadata: Metadata = {}
    if labels := dig(obj, "metadata", "labels"):
        metadata["labels"] = labels
    if annotations:
        metadata["annotations"] = annotations
    return {"metadata": metadata, "spec": dig(obj, "spec") or {}}


def first_version(manifest: Unstructured) -> Unstructured:
    """The object to create, with the record of the fields that the manifest sets."""
    content = with_record(*applied(None, manifest))
    metadata = manifest["metadata"].copy()
    metadata.pop("labels", None)
    metadata.pop("annotations", None)
    return {**manifest, "metadata": metadata | content["metadata"], "spec": content["spec"]}


def content_patch(current: Unstructured, content: Unstructured) -> Json:
    # Labels are removed one by one, because a null for the whole map would also remove those of other writers.
    return difference(current, {**content, "metadata": {"labels": {}, **content["metadata"]}})


def applied(stored: Object | None, manifest: Object, *, partial: bool = False) -> tuple[Unstructured, str]:
    """The new content, and the record to store with it.

    A `partial` manifest only adds metadata, and says nothing about the fields of `spec` that it lacks.
    """
    wanted = content_of(manifest)
    owned = _owned(stored, manifest) if stored else {}
    record = _fields(wanted)
    removable = {section: dict(owned.get(section, {})) for section in _SECTIONS}
    if partial:
        record = removable | {"spec": removable["spec"] | record["spec"]}
        removable = {"spec": {key: inner for key, inner in removable["spec"].items() if key in wanted["spec"]}}
    # The size of a fleet is often an autoscaler's, and its absence would mean zero.
    removable["spec"].pop("replicas", None)
    content = _merge(content_of(stored) if stored else {}, wanted, removable)
    return content, _encoded(record)


def record_with_template_of(earlier: Object, stored: Object) -> str:
    """The record for `stored` once it has `earlier`'s template again."""
    owned = _owned(stored, {})
    template = dig(_owned(earlier, {}), "spec", "template")
    others = {key: inner for key, inner in owned.get("spec", {}).items() if key != "template"}
    return _encoded(owned | {"spec": others if template is None else others | {"template": template}})


def _encoded(record: Fields) -> str:
    return json.dumps({"version": _RECORD_VERSION, "fields": record}, separators=(",", ":"), sort_keys=True)


def with_record(content: Unstructured, record: str) -> Unstructured:
    metadata = content.get("metadata") or {}
    annotations = (metadata.get("annotations") or {}) | {names.APPLIED_FIELDS_ANNOTATION: record}
    return content | {"metadata": metadata | {"annotations": annotations}}


def _owned(stored: Object, manifest: Object) -> Fields:
    try:
        record = json.loads(annotations_of(stored).get(names.APPLIED_FIELDS_ANNOTATION, ""))
    except (ValueError, RecursionError):
        record = None
    fields = dig(record, "fields") if dig(record, "version") == _RECORD_VERSION else None
    owned = {section: inner for section in _SECTIONS if isinstance(inner := dig(fields, section), dict)}
    if dig(owned, "spec", "template") is None and dig(manifest, "spec", "template"):
        known = {"template": _KNOWN_TEMPLATE} if stored["kind"] == "Fleet" else _KNOWN_TEMPLATE["spec"]
        owned["spec"] = owned.get("spec", {}) | _only(_fields(dig(stored, "spec")), known)
    if dig(owned, "spec", "policy") is None and dig(manifest, "spec", "policy"):
        owned["spec"] = owned.get("spec", {}) | _only(_fields(dig(stored, "spec")), {"policy": _KNOWN_POLICY})
    return owned


def _fields(value: object) -> Fields:
    if isinstance(value, list):
        return {key: _fields(item) for key, item in _entries(value).items() if isinstance(item, dict)}
    if isinstance(value, dict):
        return {key: _fields(item) for key, item in value.items() if item is not None}
    return {}


def _only(fields: Fields, known: object) -> Fields:
    if not isinstance(known, dict):
        return fields
    kept = {key: inner for key, inner in fields.items() if key in known or _ALL in known}
    return {key: _only(inner, known.get(key, known.get(_ALL))) for key, inner in kept.items()}


def _entries(items: list[object]) -> dict[str, object]:
    """List entries by name, or by position where they have no names of their own."""
    keys = [dig(item, "name") for item in items]
    if all(isinstance(key, str) and key for key in keys) and len(set(keys)) == len(keys):
        return {f"name={key}": item for key, item in zip(keys, items, strict=True)}
    return {f"at={position}": item for position, item in enumerate(items)}


def _merge(stored: object, wanted: object, owned: object, field: str = "") -> Any:
    owned = owned if isinstance(owned, dict) else {}
    if isinstance(wanted, list):
        # The manifest says which entries there are; an entry that stays keeps the fields of other writers.
        before = _entries(stored) if isinstance(stored, list) else {}
        return [_merge(before.get(key), item, owned.get(key)) for key, item in _entries(wanted).items()]
    if not isinstance(wanted, dict):
        return wanted
    result = {}
    for key, item in (stored if isinstance(stored, dict) else {}).items():
        if key in wanted or key not in owned:
            result[key] = item
        elif isinstance(item, dict) and field not in _NAMED_ENTRIES and key not in _WHOLE:
            rest = _merge(item, {}, owned[key], key)
            if not equivalent(rest, {}):
                result[key] = rest
    for key, item in wanted.items():
        if item is None:
            result.pop(key, None)
        else:
            result[key] = _merge(result.get(key), item, owned.get(key), key)
    return result
