"""Private. Turns the options of the gameserver_patch module into the changes that a game makes through the SDK."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypedDict

from ..._rules import names
from ..._rules.errors import InvalidError
from ..._rules.fields import as_count, as_list, as_mapping, shown
from ..._rules.kube import syntax
from ..._rules.kube.objects import Json
from ..._rules.manifests.schema import did_you_mean, text
from ..._rules.sdk import capacity_changes
from ..._rules.sdk import changes as sdk
from ..._rules.servers import states
from ..._rules.servers.counters_and_lists import MAX_LIST_CAPACITY

MAX_ENTRIES = 64

PATCH_OPTIONS: Json = {
    **{option: {"type": "dict"} for option in ("labels", "annotations", "counters", "lists")},
    "state": {"type": "str", "choices": [states.READY, states.RESERVED, states.ALLOCATED, states.SHUTDOWN]},
    "reserve_seconds": {"type": "int"},
}


class PatchOptions(TypedDict):
    namespace: str | None
    name: str | None
    fleet: str | None
    selector: object
    labels: dict[str, object] | None
    annotations: dict[str, object] | None
    counters: dict[str, object] | None
    lists: dict[str, object] | None
    state: str | None
    reserve_seconds: int | None
    force: bool
    resource_version: str | None


def changes_from(params: PatchOptions, now: float) -> list[sdk.Change]:
    """Each change sets a value and none adds to one, so a second run changes nothing."""
    changes: list[sdk.Change] = []
    for key, value in _metadata(params, "labels"):
        syntax.check_labels({key: value}, "labels")
        changes.append(sdk.SetLabel(key, value))
    for key, value in _metadata(params, "annotations"):
        syntax.check_annotations({key: value}, "annotations")
        changes.append(sdk.SetAnnotation(key, value))
    for key, entry, path in _entries(params, "counters", ("count", "capacity")):
        count, capacity = (as_count(entry.get(field), f"{path}.{field}") for field in ("count", "capacity"))
        changes.append(capacity_changes.UpdateCounter(key, count, capacity))
    for key, entry, path in _entries(params, "lists", ("values", "add_values", "delete_values", "capacity")):
        changes += _list_changes(key, entry, path)
    return changes + _state_change(params, now)


def _metadata(params: Mapping[str, object], option: str) -> Iterator[tuple[str, str | None]]:
    for key, value in as_mapping(params[option], option, MAX_ENTRIES).items():
        is_sdk_key = key.startswith(sdk.KEY_PREFIX) and key != names.SDK_VERSION_ANNOTATION
        if key.startswith(("muster/", "agones.dev/")) and not is_sdk_key and key != names.CLAIMED_ANNOTATION:
            advice = f"use your own prefix, or {sdk.KEY_PREFIX}"
            raise InvalidError(option, f"key {shown(key)} belongs to the control plane; {advice}")
        yield key, None if value is None else text(value, f"{option}[{key}]")


def _entries(
    params: Mapping[str, object], option: str, fields: tuple[str, ...]
) -> Iterator[tuple[str, Mapping[str, object], str]]:
    for key, given in as_mapping(params[option], option, MAX_ENTRIES).items():
        path = f"{option}[{key}]"
        entry = as_mapping(given, path)
        for field in entry:
            if field not in fields:
                raise InvalidError(f"{path}.{field}", f"unknown field; {did_you_mean(field, fields)}")
        if all(value is None for value in entry.values()):
            raise InvalidError(path, f"is empty; give any of {', '.join(fields)}")
        yield key, entry, path


def _list_changes(key: str, entry: Mapping[str, object], path: str) -> list[sdk.Change]:
    values, added, deleted = (
        [text(item, f"{path}.{field}") for item in as_list(entry.get(field), f"{path}.{field}", MAX_LIST_CAPACITY)]
        for field in ("values", "add_values", "delete_values")
    )
    is_whole = entry.get("values") is not None
    if is_whole and (added or deleted):
        raise InvalidError(f"{path}.values", "sets the whole list; leave out add_values and delete_values")
    if both := set(added) & set(deleted):
        raise InvalidError(path, f"{shown(min(both))} is in both add_values and delete_values; keep one")
    capacity = as_count(entry.get("capacity"), f"{path}.capacity", MAX_LIST_CAPACITY)
    # Deletions come first, so that a value in a full list can be swapped.
    return [
        *(capacity_changes.RemoveListValue(key, value, missing_ok=True) for value in deleted),
        capacity_changes.UpdateList(key, capacity, tuple(values) if is_whole else None),
        *(capacity_changes.AddListValue(key, value, exist_ok=True) for value in added),
    ]


def _state_change(params: PatchOptions, now: float) -> list[sdk.Change]:
    seconds = as_count(params["reserve_seconds"], "reserve_seconds", sdk.MAX_RESERVE_SECONDS)
    if seconds is not None and params["state"] != states.RESERVED:
        raise InvalidError("reserve_seconds", "needs state=Reserved")
    by_state: dict[str, sdk.Change] = {
        states.READY: sdk.ByOperator(sdk.Ready()),
        states.RESERVED: sdk.ByOperator(sdk.Reserve(now, seconds or 0, renew=False)),
        states.ALLOCATED: sdk.Allocate(now, renew=False),
        states.SHUTDOWN: sdk.Shutdown(by_operator=True),
    }
    return [by_state[params["state"]]] if params["state"] else []
