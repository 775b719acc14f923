"""A request written back as a GameServerAllocation's spec.

Stored fingerprints are hashes of this form, so a new field must be left out when it has its default.
"""

from __future__ import annotations

from ..kube.objects import Json
from ..servers.counters_and_lists import COUNTER, LIST, CounterAction, Filter, ListAction
from .request import Request, Selector


def request_as_json(request: Request) -> Json:
    policies = request.policy_selector
    return _without_empty(
        selectors=[_selector(selector) for selector in request.selectors],
        scheduling=request.scheduling,
        priorities=[
            {"type": each.kind, "key": each.key, "order": "Descending" if each.descending else "Ascending"}
            for each in request.priorities
        ],
        metadata=request.metadata.as_json(),
        podMetadata=request.pod_metadata.as_json(),
        counters={each.key: _counter_action(each) for each in request.actions if isinstance(each, CounterAction)},
        lists={each.key: _list_action(each) for each in request.actions if isinstance(each, ListAction)},
        strict=request.strict,
        requestId=request.request_id,
        multiClusterSetting=policies and {"enabled": True, "policySelector": _without_empty(**policies.as_json())},
    )


def _without_empty(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _selector(selector: Selector) -> Json:
    return _without_empty(
        **selector.labels.as_json(),
        gameServerState=selector.state,
        counters={each.key: _filter(each) for each in selector.filters if each.kind == COUNTER},
        lists={each.key: _filter(each) for each in selector.filters if each.kind == LIST},
    )


def _filter(condition: Filter) -> Json:
    return _without_empty(
        minCount=condition.min_count,
        maxCount=condition.max_count,
        minAvailable=condition.min_available,
        maxAvailable=condition.max_available,
        containsValue=condition.contains,
    )


def _capacity(action: CounterAction | ListAction) -> Json:
    return {} if action.capacity is None else {"capacity": action.capacity}


def _counter_action(action: CounterAction) -> Json:
    if not action.change:
        return _capacity(action)
    return {"action": "Increment" if action.change > 0 else "Decrement", "amount": abs(action.change)} | _capacity(
        action
    )


def _list_action(action: ListAction) -> Json:
    return _without_empty(addValues=list(action.add), deleteValues=list(action.delete)) | _capacity(action)
