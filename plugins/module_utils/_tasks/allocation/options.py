"""Private. The options that make up an allocation request."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._rules import names
from ..._rules.allocation.request import Request, parse_request
from ..._rules.errors import InvalidError
from ..._rules.kube import syntax
from ..._rules.kube.objects import Json
from ..._rules.kube.selectors import LabelSelector
from ..._rules.manifests.schema import did_you_mean, text
from ..._rules.servers import states
from ..selection import as_labels, label_selector

_METADATA = {"type": "dict", "options": {"labels": {"type": "dict"}, "annotations": {"type": "dict"}}}

ALLOCATION_OPTIONS: Json = {
    "namespace": {"type": "str"},
    "fleet": {"type": "str"},
    "selectors": {
        "type": "list",
        "elements": "dict",
        "options": {
            "match_labels": {"type": "dict", "aliases": ["matchLabels"]},
            "match_expressions": {"type": "list", "elements": "dict", "aliases": ["matchExpressions"]},
            "game_server_state": {
                "type": "str",
                "choices": [states.READY, states.ALLOCATED],
                "default": states.READY,
                "aliases": ["gameServerState"],
            },
            "counters": {"type": "dict"},
            "lists": {"type": "dict"},
        },
    },
    "count": {"type": "int", "default": 1},
    "request_id": {"type": "str"},
    "metadata": _METADATA,
    "pod_metadata": _METADATA,
    "scheduling": {"type": "str", "choices": [names.PACKED, names.DISTRIBUTED], "default": names.PACKED},
    "priorities": {
        "type": "list",
        "elements": "dict",
        "options": {
            "type": {"type": "str", "choices": ["Counter", "List"], "required": True},
            "key": {"type": "str", "required": True, "no_log": False},
            "order": {"type": "str", "choices": ["Ascending", "Descending"], "default": "Ascending"},
        },
    },
    "counters": {"type": "dict"},
    "lists": {"type": "dict"},
    "strict": {"type": "bool", "default": True},
    "via": {"type": "str", "choices": ["direct", "api"], "default": "direct"},
    "multi_cluster": {
        "type": "dict",
        "options": {"enabled": {"type": "bool", "default": True}, "policy_selector": {"type": "raw"}},
    },
}

# On the wire an unknown field may come from a newer client, and is dropped. In a playbook it is a mistake.
_FILTER_FIELDS = {
    "counters": ("min_count", "max_count", "min_available", "max_available"),
    "lists": ("contains_value", "min_available", "max_available"),
}
_ACTION_FIELDS = {"counters": ("action", "amount", "capacity"), "lists": ("add_values", "delete_values", "capacity")}


def request_from(params: Json, namespace: str) -> Request:
    """Its id is empty if the option gives none."""
    for option in ("request_id", "selectors"):
        if params[option] in ("", []):
            raise InvalidError(option, "is empty; give a value, or leave the option out")
    if params["selectors"]:
        selectors = [_selector(given, f"selectors[{at}]") for at, given in enumerate(params["selectors"])]
    else:
        selectors = [{"match_labels": {names.FLEET_LABEL: syntax.check_name(params["fleet"], "fleet")}}]
    document = {
        "selectors": selectors,
        **{option: params[option] for option in ("request_id", "scheduling", "priorities", "strict")},
        **{option: _entries(params[option], fields, option) for option, fields in _ACTION_FIELDS.items()},
        **{
            option: {key: as_labels(value, f"{option}.{key}") for key, value in (params[option] or {}).items()}
            for option in ("metadata", "pod_metadata")
        },
    }
    return replace(parse_request(document, namespace), policy_selector=_policy_selector(params))


def _policy_selector(params: Json) -> LabelSelector | None:
    given = params["multi_cluster"]
    if not given or not given["enabled"]:
        return None
    if params["via"] != "api":
        raise InvalidError("multi_cluster", "needs via=api, since only the allocator reaches other clusters")
    try:
        return label_selector({"selector": given["policy_selector"]})
    except InvalidError as error:
        raise InvalidError(f"multi_cluster.policy_{error.field}", error.problem) from None


def _selector(given: Json, path: str) -> Json:
    return {
        "match_labels": as_labels(given["match_labels"], f"{path}.match_labels"),
        "match_expressions": given["match_expressions"],
        "game_server_state": given["game_server_state"],
        **{kind: _entries(given[kind], fields, f"{path}.{kind}") for kind, fields in _FILTER_FIELDS.items()},
    }


def _entries(entries: Json | None, fields: tuple[str, ...], path: str) -> Json:
    return {name: _entry(entry, fields, f"{path}[{name}]") for name, entry in (entries or {}).items()}


def _entry(entry: Any, fields: tuple[str, ...], path: str) -> Any:
    if not isinstance(entry, dict):
        return entry
    known = {field.replace("_", "") for field in fields}
    result = {}
    for key, value in entry.items():
        folded = key.replace("_", "").lower()
        if folded not in known:
            raise InvalidError(f"{path}.{key}", f"unknown field; {did_you_mean(key, fields)}")
        # List values are often player ids, which templates turn into numbers.
        if isinstance(value, list):
            value = [text(item, f"{path}.{key}") for item in value]
        result[key] = text(value, f"{path}.{key}") if folded == "containsvalue" and value is not None else value
    return result
