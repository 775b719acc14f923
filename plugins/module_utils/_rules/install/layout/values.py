"""Values that several of the role's variables hold. Ansible checks a copy of each, and converts nothing."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from typing import TypedDict

from ...errors import InvalidError
from ...fields import as_count, as_flag, as_mapping, as_text, shown
from ...kube.syntax import check_annotations, check_labels
from ..objects import PART_LABEL

# Selectors rely on these.
_OWN_LABELS = frozenset(
    {
        PART_LABEL,
        "muster/metrics",
        "app.kubernetes.io/name",
        "app.kubernetes.io/part-of",
        "agones.dev/role",
        "multicluster.agones.dev/role",
    }
)


class Metadata(TypedDict):
    labels: dict[str, str]
    annotations: dict[str, str]


def read_labels(value: object, field: str) -> dict[str, str]:
    labels = check_labels(value, field)
    if taken := sorted(_OWN_LABELS.intersection(labels)):
        raise InvalidError(field, f"the role sets the label {taken[0]} itself")
    return labels


def read_metadata(value: object, field: str) -> Metadata:
    given = as_mapping(value, field)
    return {
        "labels": read_labels(given.get("labels"), f"{field}.labels"),
        "annotations": check_annotations(given.get("annotations"), f"{field}.annotations"),
    }


def read_switch(given: Mapping[str, object], key: str, field: str, *, default: bool = False) -> bool:
    return default if given.get(key) is None else as_flag(given[key], f"{field}.{key}")


def read_port(value: object, field: str, lowest: int = 1) -> int:
    try:
        port = as_count(value, field) or 0
    except InvalidError:
        port = 0
    if not lowest <= port <= 65535:
        raise InvalidError(field, f"must be a port from {lowest} to 65535, not {shown(value)}")
    return port


def read_address(value: object, field: str) -> str:
    text = as_text(value, field)
    try:
        ipaddress.ip_address(text)
    except ValueError:
        raise InvalidError(field, f"{shown(text)} is not an IP address") from None
    return text


def read_network(value: object, field: str) -> str:
    text = as_text(value, field)
    try:
        ipaddress.ip_network(text, strict=False)
        if text.partition("/")[2].isdecimal():
            return text
    except ValueError:
        pass
    raise InvalidError(field, f"{shown(text)} is not a network, such as 203.0.113.0/24 or 2001:db8::/32")
