"""Closing a node to new Pods, and opening it again. The Node holds the whole record, so any run can resume.

A taint comes first and the cordon last. Muster's controller replaces all idle servers of a cordoned node at once,
whereas under a taint every control plane leaves them in service, to be retired step by step.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from typing import Final

from .. import names
from ..kube.nodes import is_closing, is_cordoned, taints_of
from ..kube.objects import Json, annotations_of
from ..kube.patches import conditional, difference, merged
from ..kube.shapes import Node, Taint

DRAIN: Final = "drain"
COMPACT: Final = "compact"
TAINT: Final[Taint] = {"key": names.DRAINING_TAINT, "effect": "NoSchedule"}

_VERSION = 1
_FIELDS = {"purpose": str, "deadline": int, "timeout": int, "force": bool}


@dataclass(frozen=True)
class DrainRecord:
    purpose: str
    deadline: int
    """Seconds since 1970."""
    timeout: int
    force: bool = False


def drain_record_of(node: Node) -> DrainRecord | None:
    record = _record(node)
    if not all(isinstance(record.get(name), kind) for name, kind in _FIELDS.items()):
        return None
    return DrainRecord(**{name: record[name] for name in _FIELDS})


def record_for_drain(node: Node, timeout: int, now: float, *, force: bool, occupied: bool) -> DrainRecord:
    """An interrupted drain keeps its deadline. One that has passed is never reused: a match may be newer than it."""
    fresh, earlier = DrainRecord(DRAIN, int(now) + timeout, timeout, force), drain_record_of(node)
    if earlier is None or earlier.purpose != DRAIN:
        return fresh
    if not occupied:
        return earlier
    return replace(earlier, force=force) if earlier.timeout == timeout and earlier.deadline > now else fresh


def close_patch(node: Node, drain: DrainRecord, *, cordon: bool) -> Json | None:
    """Returns None if there is nothing to write."""
    cordoning = cordon and not is_cordoned(node)
    record = asdict(drain) | {"version": _VERSION, "cordoned": cordoning or _cordoned_by_us(node)}
    spec: Json = {} if is_tainted(node) else {"taints": [*taints_of(node), TAINT]}
    if cordoning:
        spec["unschedulable"] = True
    return _patch(
        node, {names.DRAIN_RECORD_ANNOTATION: json.dumps(record, sort_keys=True, separators=(",", ":"))}, spec
    )


def open_patch(node: Node, maintenance_id: str | None = None) -> Json | None:
    """A cordon that someone else set stays. Only a drain that reached its cordon counts as maintenance."""
    annotations: Json = {names.DRAIN_RECORD_ANNOTATION: None}
    if maintenance_id and drain_record_of(node) and is_cordoned(node):
        annotations[names.MAINTAINED_ANNOTATION] = maintenance_id
    spec: Json = {"unschedulable": None} if _cordoned_by_us(node) else {}
    if is_tainted(node):
        spec["taints"] = [taint for taint in taints_of(node) if taint["key"] != names.DRAINING_TAINT] or None
    return _patch(node, annotations, spec)


def compaction_of(node: Node) -> DrainRecord | None:
    found = drain_record_of(node)
    return found if found and found.purpose == COMPACT else None


def claim_patch(compaction: DrainRecord, node: Node) -> Json | None:
    """Closes a node for a compaction, unless a drain or someone else has closed it already."""
    taken = is_closing(node) or (drain_record_of(node) and not compaction_of(node))
    return None if taken else close_patch(node, compaction, cordon=False)


def hand_over_patch(compaction: DrainRecord, node: Node) -> Json | None:
    """Leaves a node that the compaction has emptied as a finished drain would leave it."""
    drained = replace(compaction, purpose=DRAIN)
    return close_patch(node, drained, cordon=True) if drain_record_of(node) == compaction else None


def reopen_patch(compaction: DrainRecord, node: Node) -> Json | None:
    """Opens a node that the compaction closed. If a drain has taken the node over, it stays closed."""
    return open_patch(node) if drain_record_of(node) == compaction else None


def is_maintained(node: Node, maintenance_id: str | None) -> bool:
    return bool(maintenance_id) and annotations_of(node).get(names.MAINTAINED_ANNOTATION) == maintenance_id


def is_tainted(node: Node) -> bool:
    return any(taint["key"] == names.DRAINING_TAINT for taint in taints_of(node))


def cordon_summary(node: Node) -> dict[str, object]:
    """Everything that closing or opening can change on a node, for a diff."""
    stored = (names.DRAIN_RECORD_ANNOTATION, names.MAINTAINED_ANNOTATION)
    annotations = {key: value for key, value in annotations_of(node).items() if key in stored}
    return {"tainted": is_tainted(node), "cordoned": is_cordoned(node), "annotations": annotations}


def _record(node: Node) -> Json:
    try:
        record = json.loads(annotations_of(node).get(names.DRAIN_RECORD_ANNOTATION, ""))
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) and record.get("version") == _VERSION else {}


def _cordoned_by_us(node: Node) -> bool:
    return _record(node).get("cordoned") is True


def _patch(node: Node, annotations: Json, spec: Json) -> Json | None:
    """The patch is conditional, because a merge patch replaces the whole list of taints."""
    before = {"metadata": {"annotations": annotations_of(node)}, "spec": node.get("spec") or {}}
    patch = difference(before, merged(before, {"metadata": {"annotations": annotations}, "spec": spec}))
    return conditional(node, patch) if patch else None
