"""Kubernetes label selectors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import InvalidError
from ..fields import Shape, as_choice, as_list, as_mapping
from .objects import Json
from .syntax import check_label_key, check_label_value, check_labels

MAX_TERMS = 64
MAX_VALUES = 256
OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")

_SELECTOR = Shape("matchLabels", "matchExpressions")
_EXPRESSION = Shape("key", "operator", "values")


@dataclass(frozen=True, order=True)
class Expression:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


@dataclass(frozen=True)
class LabelSelector:
    labels: tuple[tuple[str, str], ...] = ()
    expressions: tuple[Expression, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not self.labels and not self.expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(labels.get(key) == value for key, value in self.labels) and all(
            expression.matches(labels) for expression in self.expressions
        )

    def as_json(self) -> Json:
        return {
            "matchLabels": dict(self.labels),
            "matchExpressions": [
                {"key": each.key, "operator": each.operator, "values": list(each.values)} for each in self.expressions
            ],
        }

    def __str__(self) -> str:
        """The API's labelSelector parameter. Every key and value was checked when parsed, so none can inject a term."""
        return ",".join([*(f"{key}={value}" for key, value in self.labels), *map(str, self.expressions)])


def parse_label_selector(value: object, field: str) -> LabelSelector:
    given = _SELECTOR.read(value, field)
    return label_selector(given["matchLabels"], given["matchExpressions"])


def label_selector(labels: tuple[object, str], expressions: tuple[object, str]) -> LabelSelector:
    """From matchLabels and matchExpressions, each as its value and its path."""
    pairs = check_labels(as_mapping(*labels, limit=MAX_TERMS), labels[1])
    items = enumerate(as_list(*expressions, limit=MAX_TERMS))
    parsed = [_expression(item, f"{expressions[1]}[{position}]") for position, item in items]
    return LabelSelector(tuple(sorted(pairs.items())), tuple(sorted(parsed)))


def _expression(value: object, field: str) -> Expression:
    given = _EXPRESSION.read(value, field)
    operator = as_choice(*given["operator"], OPERATORS)
    values_field = given["values"][1]
    values = {check_label_value(text, values_field) for text in as_list(*given["values"], limit=MAX_VALUES)}
    if bool(values) != (operator in ("In", "NotIn")):
        raise InvalidError(values_field, f"must be {'empty' if values else 'given'} for operator {operator}")
    return Expression(check_label_key(*given["key"]), operator, tuple(sorted(values)))
