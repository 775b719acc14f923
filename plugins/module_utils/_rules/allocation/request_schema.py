"""The fields of an allocation request: their names, kinds, choices and limits. This is the one list of them.

Reading and writing requests, the check of a manifest, the module's options and the protobuf form all follow from it.
To add a field, list it here and give it its meaning in `request_format.parse_request`. Tests then name what is missing
from allocation.proto and from the module's documentation, which have to be written out.

Stored fingerprints are hashes of what these records write. A new field must therefore write nothing at its default.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from .. import names
from ..kube.selectors import MAX_TERMS, MAX_VALUES, OPERATORS, Expression, LabelSelector
from ..servers import states
from ..servers.counters_and_lists import COUNTER, LIST, MAX_LIST_CAPACITY, CounterAction, Filter, ListAction, Priority
from .field_kinds import Choice, Count, Field, Flag, ListOf, MapOf, Record, Text
from .request import IGNORE, PREFER, REQUIRE, Metadata, Request, Selector

MAX_SELECTORS = 32
MAX_ENTRIES = 64
"""The limit on each of priorities, filters, actions, labels and annotations."""
MAX_REQUEST_ID_LENGTH = 256
MAX_WAIT_SECONDS = 300

ASCENDING, DESCENDING = "Ascending", "Descending"
INCREMENT, DECREMENT = "Increment", "Decrement"

_Entry = TypeVar("_Entry", bound=Filter | CounterAction | ListAction)


def _by_key(entries: Iterable[_Entry], kind: str) -> dict[str, _Entry]:
    return {each.key: each for each in entries if each.kind == kind}


def _direction(action: CounterAction) -> str | None:
    if not action.change:
        return None
    return INCREMENT if action.change > 0 else DECREMENT


def _wish_for_build(request: Request) -> str | None:
    return None if request.newest_build == IGNORE else request.newest_build


_EXPRESSION = Record[Expression](
    Field("key", Text(), lambda expression: expression.key),
    Field("operator", Choice(OPERATORS), lambda expression: expression.operator),
    Field("values", ListOf(Text(), MAX_VALUES), lambda expression: expression.values, keep_empty=True),
)
_MATCH_LABELS = MapOf(Text(), MAX_TERMS)
_MATCH_EXPRESSIONS = ListOf(_EXPRESSION, MAX_TERMS)

_COUNTER_FILTER = Record[Filter](
    Field("minCount", Count(), lambda condition: condition.min_count),
    Field("maxCount", Count(), lambda condition: condition.max_count),
    Field("minAvailable", Count(), lambda condition: condition.min_available),
    Field("maxAvailable", Count(), lambda condition: condition.max_available),
)
_LIST_FILTER = Record[Filter](
    Field("minAvailable", Count(), lambda condition: condition.min_available),
    Field("maxAvailable", Count(), lambda condition: condition.max_available),
    Field("containsValue", Text(), lambda condition: condition.contains),
)
_STATE = Choice((states.READY, states.ALLOCATED), upper_in_protobuf=True)

SELECTOR = Record[Selector](
    Field("matchLabels", _MATCH_LABELS, lambda selector: dict(selector.labels.labels)),
    Field("matchExpressions", _MATCH_EXPRESSIONS, lambda selector: selector.labels.expressions),
    Field("gameServerState", _STATE, lambda selector: selector.state),
    Field("counters", MapOf(_COUNTER_FILTER, MAX_ENTRIES), lambda selector: _by_key(selector.filters, COUNTER)),
    Field("lists", MapOf(_LIST_FILTER, MAX_ENTRIES), lambda selector: _by_key(selector.filters, LIST)),
)

_PRIORITY = Record[Priority](
    Field("type", Choice((COUNTER, LIST)), lambda priority: priority.kind),
    Field("key", Text(), lambda priority: priority.key),
    Field("order", Choice((ASCENDING, DESCENDING)), lambda priority: DESCENDING if priority.descending else ASCENDING),
)
_METADATA = Record[Metadata](
    Field("labels", MapOf(Text(), MAX_ENTRIES), lambda metadata: metadata.labels),
    Field("annotations", MapOf(Text(), MAX_ENTRIES), lambda metadata: metadata.annotations),
)
_COUNTER_ACTION = Record[CounterAction](
    Field("action", Choice((INCREMENT, DECREMENT)), _direction),
    Field("amount", Count(), lambda action: abs(action.change)),
    Field("capacity", Count(), lambda action: action.capacity, keep_empty=True),
)
_LIST_ACTION = Record[ListAction](
    Field("addValues", ListOf(Text(), MAX_LIST_CAPACITY), lambda action: action.add),
    Field("deleteValues", ListOf(Text(), MAX_LIST_CAPACITY), lambda action: action.delete),
    Field("capacity", Count(MAX_LIST_CAPACITY), lambda action: action.capacity, keep_empty=True),
)
_POLICY_SELECTOR = Record[LabelSelector](
    Field("matchLabels", _MATCH_LABELS, lambda policies: dict(policies.labels)),
    Field("matchExpressions", _MATCH_EXPRESSIONS, lambda policies: policies.expressions),
)
_MULTI_CLUSTER = Record[LabelSelector](
    Field("enabled", Flag(), lambda _policies: True),
    Field("policySelector", _POLICY_SELECTOR, lambda policies: policies, keep_empty=True),
)
_SELECTORS = ListOf(SELECTOR, MAX_SELECTORS)

REQUEST = Record[Request](
    Field("namespace", Text(), protobuf_only=True),
    Field("selectors", _SELECTORS, lambda request: request.selectors, protobuf_name="gameServerSelectors"),
    Field("scheduling", Choice((names.PACKED, names.DISTRIBUTED)), lambda request: request.scheduling),
    Field("priorities", ListOf(_PRIORITY, MAX_ENTRIES), lambda request: request.priorities),
    Field("metadata", _METADATA, lambda request: request.metadata),
    Field("podMetadata", _METADATA, lambda request: request.pod_metadata),
    Field("counters", MapOf(_COUNTER_ACTION, MAX_ENTRIES), lambda request: _by_key(request.actions, COUNTER)),
    Field("lists", MapOf(_LIST_ACTION, MAX_ENTRIES), lambda request: _by_key(request.actions, LIST)),
    Field("strict", Flag(), lambda request: request.strict),
    Field("requestId", Text(MAX_REQUEST_ID_LENGTH), lambda request: request.request_id),
    Field("waitSeconds", Count(MAX_WAIT_SECONDS), lambda request: request.wait_seconds),
    Field("newestBuild", Choice((IGNORE, PREFER, REQUIRE)), _wish_for_build),
    Field("multiClusterSetting", _MULTI_CLUSTER, lambda request: request.policy_selector),
    # Agones has deprecated these three. They stand in for `selectors` and `metadata` when those are absent.
    Field("preferred", ListOf(SELECTOR, MAX_SELECTORS - 1), protobuf_name="preferredGameServerSelectors"),
    Field("required", SELECTOR, protobuf_name="requiredGameServerSelector"),
    Field("metaPatch", _METADATA, protobuf_only=True),
)
