"""Private. Finding the installed objects in a cluster, and reporting those that were removed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from .._kube.client import Client
from .._rules.install.objects import ADD_ON_KINDS, PART_LABEL
from .._rules.kube.api_errors import NotInstalledError
from .._rules.kube.resources import Resource
from .._rules.kube.shapes import Object
from .._tasks.results import Result

_Shape = TypeVar("_Shape", bound=Object)


class RemovalResult(Result):
    removed: list[str]


def marked(client: Client, kinds: Iterable[Resource[Object]], part: str = "") -> list[Object]:
    """Lists the objects that the role wrote, either for one part or for any."""
    labels = f"{PART_LABEL}={part}" if part else PART_LABEL
    found: list[Object] = []
    for kind in kinds:
        found += everywhere(client, kind, labels) if kind in ADD_ON_KINDS else client.list(kind, None, labels=labels)
    return found


def everywhere(client: Client, resource: Resource[_Shape], labels: str = "") -> list[_Shape]:
    """Lists a kind in all namespaces. The list is empty if its CRD is not installed."""
    try:
        return client.list(resource, None, labels=labels)
    except NotInstalledError:
        return []


def removal_result(titles: list[str]) -> RemovalResult:
    before = "".join(f"{each}\n" for each in titles)
    return {"changed": bool(titles), "removed": titles, "diff": {"before": before, "after": ""}}
