"""Private. The module options that stand for a request's fields, and the request that they make."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ..._rules import names
from ..._rules.allocation.field_kinds import Choice, Flag, Kind, ListOf, MapOf, Record, Text
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_format import parse_request
from ..._rules.allocation.request_schema import REQUEST, SELECTOR
from ..._rules.errors import InvalidError
from ..._rules.fields import join
from ..._rules.kube import syntax
from ..._rules.kube.objects import Json
from ..._rules.kube.patches import merged
from ..._rules.kube.selectors import LabelSelector
from ..._rules.manifests.schema import did_you_mean, text
from ..selection import as_labels, label_selector


def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def _option(kind: Kind) -> dict[str, object]:
    match kind:
        case Record(fields=fields):
            suboptions = {
                _snake_case(name): _option(field.kind) | ({} if name.islower() else {"aliases": [name]})
                for name, field in fields.items()
            }
            return {"type": "dict", "options": suboptions}
        case ListOf(item=item):
            element = _option(item)
            return element | {"type": "list", "elements": element["type"]}
        case MapOf():
            return {"type": "dict"}
        case Choice(words=words):
            return {"type": "str", "choices": list(words), "default": words[0]}
    return {"type": {Text: "str", Flag: "bool"}.get(type(kind), "int")}


# The deprecated fields get no option. The module has its own `multi_cluster`, which also takes a selector as text.
_KINDS = {
    _snake_case(name): field.kind
    for name, field in REQUEST.fields.items()
    if field.source and name != "multiClusterSetting"
}
# A merge patch, for the places where a playbook's options differ from the request's fields.
_DIFFERENCES: Json = {
    "selectors": {"options": {"match_expressions": {"options": None}}},
    "priorities": {
        "options": {"type": {"required": True, "default": None}, "key": {"required": True, "no_log": False}}
    },
    "strict": {"default": True},
}
REQUEST_OPTIONS: Json = merged({option: _option(kind) for option, kind in _KINDS.items()}, _DIFFERENCES)


def request_from(params: Json, namespace: str) -> Request:
    """The request's id is empty if the option gives none."""
    for option in ("request_id", "selectors"):
        if params[option] in ("", []):
            raise InvalidError(option, "is empty; give a value, or leave the option out")
    document = {option: _mended(kind, params[option], option) for option, kind in _KINDS.items()}
    if not params["selectors"]:
        document["selectors"] = [{"match_labels": {names.FLEET_LABEL: syntax.check_name(params["fleet"], "fleet")}}]
    request = parse_request(document, namespace)
    return replace(request, policy_selector=_policy_selector(params["multi_cluster"], params["via"]))


def _policy_selector(multi_cluster: Mapping[str, object] | None, via: str) -> LabelSelector | None:
    if not multi_cluster or not multi_cluster["enabled"]:
        return None
    if via != "api":
        raise InvalidError("multi_cluster", "needs via=api, since only the allocator reaches other clusters")
    try:
        return label_selector({"selector": multi_cluster["policy_selector"]})
    except InvalidError as error:
        raise InvalidError(f"multi_cluster.policy_{error.field}", error.problem) from None


def _mended(kind: Kind, value: object, path: str) -> object:
    """Turn numbers back into text where templates have made numbers of it. Other mistakes are left to the parser."""
    match kind, value:
        case ListOf(item=item), list(items) if item is SELECTOR:
            return [_mended(item, each, f"{path}[{at}]") for at, each in enumerate(items)]
        case Record(fields=fields), dict(given):
            # Ansible leaves an alias beside the option that it stands for, so only the options are taken.
            kinds = {_snake_case(name): field.kind for name, field in fields.items()}
            return {name: _mended(kinds[name], given[name], join(path, name)) for name in kinds}
        case MapOf(item=Record(fields=fields)), dict(entries):
            kinds = {_snake_case(name): field.kind for name, field in fields.items()}
            return {key: _entry(kinds, entry, f"{path}[{key}]") for key, entry in entries.items()}
        case MapOf(), _:
            return as_labels(value, path)
    return value


def _entry(kinds: Mapping[str, Kind], entry: object, path: str) -> object:
    """Check one counter or list. The API drops an unknown field, but in a playbook it is a mistake."""
    if not isinstance(entry, dict):
        return entry
    known = {name.replace("_", ""): kind for name, kind in kinds.items()}
    result = {}
    for key, value in entry.items():
        if (kind := known.get(key.replace("_", "").lower())) is None:
            raise InvalidError(f"{path}.{key}", f"unknown field; {did_you_mean(key, kinds)}")
        # List values are often player ids, which templates turn into numbers.
        if isinstance(value, list):
            value = [text(item, f"{path}.{key}") for item in value]
        result[key] = text(value, f"{path}.{key}") if isinstance(kind, Text) and value is not None else value
    return result
