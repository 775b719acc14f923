"""An allocation request, read from any door: the allocator's messages, a GameServerAllocation's spec, or a module."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import names
from ..errors import InvalidError
from ..fields import Shape, as_choice, as_count, as_flag, as_list, as_mapping, as_text, shown
from ..kube.objects import Json, labels_of
from ..kube.selectors import LabelSelector, label_selector, parse_label_selector
from ..kube.shapes import GameServer
from ..kube.syntax import check_annotations, check_labels, check_namespace
from ..servers import states
from ..servers.counters_and_lists import COUNTER, LIST, MAX_LIST_CAPACITY, CounterAction, Filter, ListAction, Priority

MAX_SELECTORS = 32
MAX_ENTRIES = 64
"""Of priorities, filters, actions, labels or annotations, each."""
MAX_REQUEST_ID_LENGTH = 256

_REQUEST = Shape(
    *("namespace", "selectors", "required", "preferred", "scheduling", "priorities", "metadata", "metaPatch"),
    *("counters", "lists", "multiClusterSetting", "podMetadata", "requestId", "strict"),
    aliases={
        "gameServerSelectors": "selectors",
        "requiredGameServerSelector": "required",
        "preferredGameServerSelectors": "preferred",
    },
)
_SELECTOR = Shape("matchLabels", "matchExpressions", "gameServerState", "counters", "lists")
_COUNTER_FILTER = Shape("minCount", "maxCount", "minAvailable", "maxAvailable")
_LIST_FILTER = Shape("containsValue", "minAvailable", "maxAvailable")
_PRIORITY = Shape("type", "key", "order")
_METADATA = Shape("labels", "annotations")
_COUNTER_ACTION = Shape("action", "amount", "capacity")
_LIST_ACTION = Shape("addValues", "deleteValues", "capacity")
_MULTI_CLUSTER = Shape("enabled", "policySelector")

_OWNED_ON_SERVER = re.compile(r"muster/.*|agones\.dev/(fleet|gameserverset|dev-address)")
_OWNED_ON_POD = re.compile(r"muster/.*|agones\.dev/.*")


@dataclass(frozen=True)
class Selector:
    labels: LabelSelector = field(default_factory=LabelSelector)
    state: str = states.READY
    filters: tuple[Filter, ...] = ()

    def matches(self, server: GameServer) -> bool:
        return (
            states.state_of(server) == self.state
            and self.labels.matches(labels_of(server))
            and all(condition.matches(server) for condition in self.filters)
        )


@dataclass(frozen=True)
class Metadata:
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)

    def as_json(self) -> Json:
        return {key: value for key, value in (("labels", self.labels), ("annotations", self.annotations)) if value}


@dataclass(frozen=True)
class Request:
    namespace: str
    selectors: tuple[Selector, ...]
    scheduling: str = names.PACKED
    priorities: tuple[Priority, ...] = ()
    metadata: Metadata = field(default_factory=Metadata)
    pod_metadata: Metadata = field(default_factory=Metadata)
    actions: tuple[CounterAction | ListAction, ...] = ()
    strict: bool = False
    request_id: str = ""
    policy_selector: LabelSelector | None = None
    """Set only when the request is for several clusters."""


def parse_request(document: object, namespace: str | None = None, path: str = "") -> Request:
    """Field names may be camelCase or snake_case. `namespace` overrides the document's; `path` prefixes errors."""
    given = _REQUEST.read(document, path)
    if not (namespace or given["namespace"][0]):
        raise InvalidError(given["namespace"][1], "is required; name the namespace that the game servers are in")
    request_id = as_text(*given["requestId"])
    if len(request_id) > MAX_REQUEST_ID_LENGTH:
        raise InvalidError(given["requestId"][1], f"must be at most {MAX_REQUEST_ID_LENGTH} characters")
    return Request(
        namespace=check_namespace(namespace or given["namespace"][0]),
        selectors=_selectors(given),
        scheduling=as_choice(*given["scheduling"], (names.PACKED, names.DISTRIBUTED)),
        priorities=parse_priorities(*given["priorities"]),
        metadata=_metadata(*given["metaPatch" if given["metadata"][0] is None else "metadata"], _OWNED_ON_SERVER),
        pod_metadata=_metadata(*given["podMetadata"], _OWNED_ON_POD),
        actions=(
            *(_counter_action(*entry) for entry in _entries(*given["counters"])),
            *(_list_action(*entry) for entry in _entries(*given["lists"])),
        ),
        strict=as_flag(*given["strict"]),
        request_id=request_id,
        policy_selector=_policy_selector(*given["multiClusterSetting"]),
    )


def parse_priorities(value: object, path: str) -> tuple[Priority, ...]:
    priorities = []
    for item, item_path in _items(value, path, MAX_ENTRIES):
        given = _PRIORITY.read(item, item_path)
        if not (key := as_text(*given["key"])):
            raise InvalidError(given["key"][1], "is required; name a counter or list")
        descending = as_choice(*given["order"], ("Ascending", "Descending")) == "Descending"
        priorities.append(Priority(as_choice(*given["type"], (COUNTER, LIST)), key, descending))
    return tuple(priorities)


def _items(value: object, path: str, limit: int) -> Iterator[tuple[object, str]]:
    return ((item, f"{path}[{position}]") for position, item in enumerate(as_list(value, path, limit)))


def _entries(value: object, path: str) -> Iterator[tuple[str, object, str]]:
    entries = as_mapping(value, path, MAX_ENTRIES)
    return ((key, entries[key], f"{path}[{key[:64]}]") for key in sorted(as_text(key, path) for key in entries))


def _selectors(given: dict[str, tuple[Any, str]]) -> tuple[Selector, ...]:
    selectors = [_selector(*item) for item in _items(*given["selectors"], MAX_SELECTORS)]
    if selectors and given["preferred"][0] is None and given["required"][0] is None:
        return tuple(selectors)
    deprecated = [_selector(*item) for item in (*_items(*given["preferred"], MAX_SELECTORS - 1), given["required"])]
    return tuple(selectors or deprecated)


def _selector(value: object, path: str) -> Selector:
    given = _SELECTOR.read(value, path)
    return Selector(
        label_selector(given["matchLabels"], given["matchExpressions"]),
        as_choice(*given["gameServerState"], (states.READY, states.ALLOCATED)),
        (
            *(_counter_filter(*entry) for entry in _entries(*given["counters"])),
            *(_list_filter(*entry) for entry in _entries(*given["lists"])),
        ),
    )


def _bounds(given: dict[str, tuple[Any, str]], what: str) -> tuple[int, int]:
    low, high = as_count(*given[f"min{what}"]) or 0, as_count(*given[f"max{what}"]) or 0
    if 0 < high < low:
        raise InvalidError(given[f"max{what}"][1], f"must be 0 (no bound) or at least the minimum, {low}")
    return low, high


def _counter_filter(key: str, value: object, path: str) -> Filter:
    given = _COUNTER_FILTER.read(value, path)
    return Filter(COUNTER, key, *_bounds(given, "Count"), *_bounds(given, "Available"))


def _list_filter(key: str, value: object, path: str) -> Filter:
    given = _LIST_FILTER.read(value, path)
    return Filter(LIST, key, 0, 0, *_bounds(given, "Available"), as_text(*given["containsValue"]))


def _counter_action(key: str, value: object, path: str) -> CounterAction:
    given = _COUNTER_ACTION.read(value, path)
    amount = as_count(*given["amount"])
    if (amount is None) != (given["action"][0] in (None, "")):
        raise InvalidError(path, "give both action and amount, or neither")
    sign = 1 if as_choice(*given["action"], ("Increment", "Decrement")) == "Increment" else -1
    return CounterAction(key, sign * (amount or 0), as_count(*given["capacity"]))


def _list_action(key: str, value: object, path: str) -> ListAction:
    given = _LIST_ACTION.read(value, path)
    add, delete = (
        tuple(dict.fromkeys(as_text(*item) for item in _items(*given[name], MAX_LIST_CAPACITY)))
        for name in ("addValues", "deleteValues")
    )
    return ListAction(key, add, delete, as_count(*given["capacity"], MAX_LIST_CAPACITY))


def _metadata(value: object, path: str, owned: re.Pattern[str]) -> Metadata:
    if value is None:
        return Metadata()
    given = _METADATA.read(value, path)
    for entries, entries_path in given.values():
        for key in as_mapping(entries, entries_path, MAX_ENTRIES):
            if owned.fullmatch(str(key)):
                raise InvalidError(entries_path, f"key {shown(key)} belongs to the control plane; use your own prefix")
    return Metadata(check_labels(*given["labels"]), check_annotations(*given["annotations"]))


def _policy_selector(value: object, path: str) -> LabelSelector | None:
    if value is None:
        return None
    given = _MULTI_CLUSTER.read(value, path)
    selector = parse_label_selector(*given["policySelector"])
    return selector if as_flag(*given["enabled"]) else None
