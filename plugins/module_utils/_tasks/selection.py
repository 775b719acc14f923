"""Private. The options that say which objects a task means."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._kube.client import Client
from .._rules import names
from .._rules.errors import InvalidError
from .._rules.fields import shown
from .._rules.kube import syntax
from .._rules.kube.objects import Json
from .._rules.kube.selectors import Expression, LabelSelector, parse_label_selector
from .._rules.manifests.schema import did_you_mean, text

SELECTOR_OPTION: Json = {"selector": {"type": "raw", "aliases": ["label_selectors"]}}

_MAX_LENGTH = 8192
_STRUCTURED = ("matchLabels", "matchExpressions", "match_labels", "match_expressions")
_COMMA_BETWEEN_TERMS = re.compile(r",(?![^()]*\))")
_TERM = re.compile(
    r"!\s*(?P<missing>[^\s!=()]+)"
    r"|(?P<key>[^\s!=()]+)(?:\s*(?P<sign>==|!=|=)\s*(?P<value>\S*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)


def namespace_from(params: Mapping[str, object], client: Client) -> str:
    return syntax.check_namespace(client.default_namespace if params["namespace"] is None else params["namespace"])


def label_selector(params: Mapping[str, object]) -> LabelSelector:
    """Combines the options `selector` and `fleet`. The selector is empty only if neither is given."""
    selector = LabelSelector() if params["selector"] is None else _parsed(params["selector"])
    if params.get("fleet") is None:
        return selector
    membership = Expression(names.FLEET_LABEL, "In", (syntax.check_name(params["fleet"], "fleet"),))
    return LabelSelector(selector.labels, (membership, *selector.expressions))


def as_labels(value: object, field: str) -> object:
    """Turns whole numbers into text, because a template makes a number of a label value such as "3"."""
    if not isinstance(value, dict):
        return value
    return {key: text(item, f"{field}[{key}]") for key, item in value.items()}


def _parsed(value: object) -> LabelSelector:
    if isinstance(value, dict):
        structured = _from_mapping(value)
    else:
        texts = [text(item, "selector") for item in (value if isinstance(value, list) else [value])]
        if sum(map(len, texts)) > _MAX_LENGTH:
            raise InvalidError("selector", f"is longer than {_MAX_LENGTH} characters")
        terms = [term.strip() for each in texts for term in _COMMA_BETWEEN_TERMS.split(each)]
        structured = {"matchExpressions": list(map(_expression, terms))} if any(terms) else {}
    selector = parse_label_selector(structured, "selector")
    if selector.is_empty:
        raise InvalidError("selector", "is empty, which would match everything; name at least one label")
    return selector


def _from_mapping(value: dict[str, object]) -> dict[str, object]:
    if not any(key in _STRUCTURED for key in value):
        return {"matchLabels": as_labels(value, "selector")}
    for key in value:
        if key not in _STRUCTURED:
            raise InvalidError(f"selector.{key}", f"unknown field; {did_you_mean(key, _STRUCTURED[:2])}")
    return {key: as_labels(item, f"selector.{key}") for key, item in value.items()}


def _expression(term: str) -> dict[str, object]:
    match = _TERM.fullmatch(term)
    if not match:
        raise InvalidError("selector", f"{shown(term)} is not a term such as key=value, key in (a,b), key or !key")
    if not (match["sign"] or match["word"]):
        return {"key": match["missing"] or match["key"], "operator": "DoesNotExist" if match["missing"] else "Exists"}
    values = [match["value"]] if match["sign"] else [value.strip() for value in match["values"].split(",")]
    negated = match["sign"] == "!=" or match["word"] == "notin"
    if negated and not any(values):
        raise InvalidError("selector", f"{shown(term)} has no value, so it would match nearly everything")
    key = syntax.check_label_key(match["key"], "selector")
    checked = [syntax.check_label_value(value, f"selector[{key}]") for value in values]
    return {"key": key, "operator": "NotIn" if negated else "In", "values": checked}
