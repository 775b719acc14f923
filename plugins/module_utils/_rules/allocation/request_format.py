"""Converts between a `Request` and JSON. The schema checks each field alone; this checks how they fit together."""

from __future__ import annotations

import re
from typing import Any

from .. import names
from ..errors import InvalidError
from ..fields import as_mapping, shown
from ..kube.objects import Json
from ..kube.selectors import LabelSelector, label_selector
from ..kube.syntax import check_annotations, check_labels, check_namespace
from ..matches.limits import FOR_A_MATCH, read_limits
from ..servers.counters_and_lists import COUNTER, LIST, CounterAction, Filter, ListAction, Priority
from .field_kinds import Choice, Given, Kind, ListOf, MapOf, Record
from .request import Metadata, Request, Selector
from .request_schema import DESCENDING, INCREMENT, MAX_ENTRIES, REQUEST

_OWNED_ON_SERVER = re.compile(r"muster/.*|agones\.dev/(fleet|gameserverset|dev-address)")
_OWNED_ON_POD = re.compile(r"muster/.*|agones\.dev/.*")
_FREE_ON_SERVER = FOR_A_MATCH | {names.CLAIMED_ANNOTATION}
_NO_METADATA = Metadata()


def request_as_json(request: Request) -> Json:
    """The request as a GameServerAllocation's spec, which has no namespace."""
    return REQUEST.write(request)


def protobuf_json(spec: Json, namespace: str) -> Json:
    """A GameServerAllocation's spec, spelt as the allocator's REST and gRPC API expect it."""
    document: Json = _respelt(REQUEST, spec | {"namespace": namespace})
    return document


def _respelt(kind: Kind, value: Any) -> Any:
    match kind:
        case Record(fields=fields):
            return {fields[name].protobuf_name or name: _respelt(fields[name].kind, value[name]) for name in value}
        case ListOf(item=item):
            return [_respelt(item, each) for each in value]
        case MapOf(item=item):
            return {key: _respelt(item, each) for key, each in value.items()}
        case Choice(upper_in_protobuf=True):
            return value.upper()
    return value


def parse_request(document: object, namespace: str | None = None, path: str = "") -> Request:
    """Read either spelling, in camelCase or snake_case. `namespace` overrides the document's; `path` starts errors."""
    given = REQUEST.read(document, path)
    if not (wanted_namespace := namespace or given.raw["namespace"][0]):
        raise given.invalid("namespace", "is required; name the namespace that the game servers are in")
    return Request(
        request_id=given["requestId"],
        namespace=check_namespace(wanted_namespace),
        selectors=_selectors(given),
        scheduling=given["scheduling"],
        priorities=tuple(map(_priority, given["priorities"])),
        metadata=_metadata(
            given, "metadata" if given.has("metadata") else "metaPatch", _OWNED_ON_SERVER, _FREE_ON_SERVER
        ),
        pod_metadata=_metadata(given, "podMetadata", _OWNED_ON_POD),
        actions=(
            *[_counter_action(*entry) for entry in given["counters"]],
            *[_list_action(*entry) for entry in given["lists"]],
        ),
        strict=given["strict"],
        newest_build=given["newestBuild"],
        wait_seconds=given["waitSeconds"] or 0,
        policy_selector=_policy_selector(given["multiClusterSetting"]) if given.has("multiClusterSetting") else None,
    )


def _selectors(given: Given) -> tuple[Selector, ...]:
    selectors = tuple(map(_selector, given["selectors"]))
    if selectors and not given.has("preferred") and not given.has("required"):
        return selectors
    # An absent `required` reads as an empty selector, which matches any Ready server.
    deprecated = (*map(_selector, given["preferred"]), _selector(given["required"]))
    return selectors or deprecated


def _selector(given: Given) -> Selector:
    return Selector(
        _label_selector(given),
        given["gameServerState"],
        (
            *[_counter_filter(*entry) for entry in given["counters"]],
            *[_list_filter(*entry) for entry in given["lists"]],
        ),
    )


def _label_selector(given: Given) -> LabelSelector:
    return label_selector(given.raw["matchLabels"], given.raw["matchExpressions"])


def _counter_filter(key: str, given: Given) -> Filter:
    return Filter(COUNTER, key, *_bounds(given, "Count"), *_bounds(given, "Available"))


def _list_filter(key: str, given: Given) -> Filter:
    return Filter(LIST, key, 0, 0, *_bounds(given, "Available"), given["containsValue"])


def _bounds(given: Given, what: str) -> tuple[int, int]:
    low, high = given[f"min{what}"] or 0, given[f"max{what}"] or 0
    if 0 < high < low:
        raise given.invalid(f"max{what}", f"must be 0 (no bound) or at least the minimum, {low}")
    return low, high


def _priority(given: Given) -> Priority:
    if not (key := given["key"]):
        raise given.invalid("key", "is required; name a counter or list")
    return Priority(descending=given["order"] == DESCENDING, kind=given["type"], key=key)


def _counter_action(key: str, given: Given) -> CounterAction:
    amount = given["amount"]
    if (amount is None) != (given.raw["action"][0] in (None, "")):
        raise InvalidError(given.path, "give both action and amount, or neither")
    sign = 1 if given["action"] == INCREMENT else -1
    return CounterAction(key, sign * (amount or 0), given["capacity"])


def _list_action(key: str, given: Given) -> ListAction:
    add, delete = tuple(dict.fromkeys(given["addValues"])), tuple(dict.fromkeys(given["deleteValues"]))
    return ListAction(key, add, delete, given["capacity"])


def _metadata(request: Given, name: str, owned: re.Pattern[str], free: frozenset[str] = frozenset()) -> Metadata:
    """`free` are the annotations that a request may set although they are `owned`."""
    if not request.has(name):
        return _NO_METADATA
    sections = request[name].raw
    for section, (entries, path) in sections.items():
        for key in as_mapping(entries, path, MAX_ENTRIES):
            if owned.fullmatch(str(key)) and not (section == "annotations" and key in free):
                raise InvalidError(path, f"key {shown(key)} belongs to the control plane; use your own prefix")
    annotations = check_annotations(*sections["annotations"])
    read_limits(dict(annotations), sections["annotations"][1])
    return Metadata(check_labels(*sections["labels"]), annotations)


def _policy_selector(given: Given) -> LabelSelector | None:
    selector = _label_selector(given["policySelector"])
    return selector if given["enabled"] else None
