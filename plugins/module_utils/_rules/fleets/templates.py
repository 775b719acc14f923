"""From a Fleet to its sets, and from a set to its servers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

from .. import names
from ..kube.equivalence import equivalent
from ..kube.objects import dig, is_deleting, labels_of, name_of, owner_reference
from ..kube.shapes import Fleet, GameServer, GameServerSet, GameServerSetSpec, GameServerSpec, Metadata, Object
from ..servers.defaults import DEFAULT_LOG_LEVEL, first_status, with_defaults

_INHERITED_FIELDS = ("scheduling", "priorities", "allocationOverflow")
# A template that was copied from a used server must not add that server's matches to the total for each new one.
# Nor may each new server seem as old as that one.
_HISTORY = (
    names.ALLOCATIONS_ANNOTATION,
    names.COUNTED_ANNOTATION,
    names.LAST_ALLOCATED_ANNOTATION,
    names.IDLE_SINCE_ANNOTATION,
    names.MATCH_ANNOTATION,
)


def same_template(first: Fleet | GameServerSet, second: Fleet | GameServerSet) -> bool:
    """Whether two Fleets or sets describe the same build."""
    one, other = first["spec"]["template"], second["spec"]["template"]
    return one == other or equivalent(one, other)


def active_set(fleet: Fleet, sets: Iterable[GameServerSet]) -> GameServerSet | None:
    """The set that runs the Fleet's current build: the oldest, if there are several."""
    current = (each for each in sets if not is_deleting(each) and same_template(fleet, each))
    return min(current, key=age_rank, default=None)


def age_rank(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["creationTimestamp"], name_of(obj)


def new_set(fleet: Fleet, replicas: int) -> GameServerSet:
    return {
        "apiVersion": names.API_VERSION,
        "kind": "GameServerSet",
        "metadata": _child_metadata(fleet, {names.FLEET_LABEL: name_of(fleet)}, {}, names.DRAIN_FINALIZER),
        "spec": with_inherited({"replicas": replicas, "template": fleet["spec"]["template"]}, fleet),
    }


def with_inherited(spec: GameServerSetSpec, fleet: Fleet) -> GameServerSetSpec:
    """A set's spec with the Fleet's settings that apply to every build, in place of any that it had."""
    own = {name: value for name, value in spec.items() if name not in _INHERITED_FIELDS}
    inherited = {
        name: value for name, value in fleet["spec"].items() if name in _INHERITED_FIELDS and value is not None
    }
    # Go clients create a Fleet with an empty value for the default, and an update of a set may not empty it.
    if inherited.get("scheduling") == "":
        inherited["scheduling"] = names.PACKED
    return cast("GameServerSetSpec", own | inherited)


def server_spec_of(owner: Fleet | GameServerSet) -> GameServerSpec:
    return (owner["spec"].get("template") or {}).get("spec") or {}


def new_server(server_set: GameServerSet, log_level: str = DEFAULT_LOG_LEVEL) -> GameServer:
    """A server with its defaults and first status already filled in, which saves a write. It has no host ports yet."""
    spec = with_defaults(server_spec_of(server_set) | {"scheduling": dig(server_set, "spec", "scheduling")}, log_level)
    labels = {names.FLEET_LABEL: labels_of(server_set).get(names.FLEET_LABEL, ""), names.SET_LABEL: name_of(server_set)}
    annotations = {names.SDK_VERSION_ANNOTATION: names.AGONES_VERSION}
    return {
        "apiVersion": names.API_VERSION,
        "kind": "GameServer",
        "metadata": _child_metadata(server_set, labels, annotations, names.GAMESERVER_FINALIZER),
        "spec": spec,
        "status": first_status(spec),
    }


def _child_metadata(parent: Object, labels: dict[str, str], annotations: dict[str, str], finalizer: str) -> Metadata:
    template = dig(parent, "spec", "template", "metadata") or {}
    inherited = {key: value for key, value in (template.get("annotations") or {}).items() if key not in _HISTORY}
    return {
        "generateName": f"{name_of(parent)}-",
        "namespace": parent["metadata"]["namespace"],
        "labels": (template.get("labels") or {}) | labels,
        "annotations": inherited | annotations,
        "ownerReferences": [owner_reference(parent)],
        "finalizers": [finalizer],
    }
