"""From a Fleet to its sets, and from a set to its servers."""

from __future__ import annotations

from collections.abc import Iterable

from .. import names
from ..kube.equivalence import equivalent
from ..kube.objects import Json, dig, is_deleting, labels_of, name_of, owner_reference
from ..kube.shapes import Fleet, GameServerSet, Object
from ..servers.defaults import first_status, with_defaults

INHERITED_FIELDS = ("scheduling", "priorities", "allocationOverflow")


def same_template(first: Json, second: Json) -> bool:
    """Whether two Fleets or sets describe the same build."""
    one, other = first["spec"]["template"], second["spec"]["template"]
    return one == other or equivalent(one, other)


def active_set(fleet: Fleet, sets: Iterable[GameServerSet]) -> Json | None:
    """The set that runs the Fleet's current build: the oldest, if there are several."""
    current = (each for each in sets if not is_deleting(each) and same_template(fleet, each))
    return min(current, key=age_rank, default=None)


def age_rank(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["creationTimestamp"], name_of(obj)


def new_set(fleet: Fleet, replicas: int) -> Json:
    spec = fleet["spec"]
    inherited = {field: spec[field] for field in INHERITED_FIELDS if spec.get(field) is not None}
    return {
        "apiVersion": names.API_VERSION,
        "kind": "GameServerSet",
        "metadata": _child_metadata(fleet, {names.FLEET_LABEL: name_of(fleet)}, {}, names.DRAIN_FINALIZER),
        "spec": {"replicas": replicas, "template": spec["template"]} | inherited,
    }


def new_server(server_set: GameServerSet) -> Json:
    """Complete but for its host ports, which saves the controller a write."""
    template = dig(server_set, "spec", "template", "spec") or {}
    spec = with_defaults(template | {"scheduling": dig(server_set, "spec", "scheduling")})
    labels = {names.FLEET_LABEL: labels_of(server_set).get(names.FLEET_LABEL, ""), names.SET_LABEL: name_of(server_set)}
    annotations = {names.SDK_VERSION_ANNOTATION: names.AGONES_VERSION}
    return {
        "apiVersion": names.API_VERSION,
        "kind": "GameServer",
        "metadata": _child_metadata(server_set, labels, annotations, names.GAMESERVER_FINALIZER),
        "spec": spec,
        "status": first_status(spec),
    }


def _child_metadata(parent: Json, labels: Json, annotations: Json, finalizer: str) -> Json:
    template = dig(parent, "spec", "template", "metadata") or {}
    return {
        "generateName": f"{name_of(parent)}-",
        "namespace": parent["metadata"]["namespace"],
        "labels": (template.get("labels") or {}) | labels,
        "annotations": (template.get("annotations") or {}) | annotations,
        "ownerReferences": [owner_reference(parent)],
        "finalizers": [finalizer],
    }
