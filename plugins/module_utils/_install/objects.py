"""Private. Finding the installed objects in a cluster, and reporting those that were removed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from .._kube.client import Client
from .._rules.install.objects import PART_LABEL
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
    return [obj for kind in kinds for obj in client.list(kind, None, labels=labels)]


def everywhere(client: Client, resource: Resource[_Shape]) -> list[_Shape]:
    """Lists a kind in all namespaces. The list is empty if its CRD is not installed."""
    try:
        return client.list(resource, None)
    except NotInstalledError:
        return []


def removal_result(titles: list[str]) -> RemovalResult:
    before = "".join(f"{each}\n" for each in titles)
    return {"changed": bool(titles), "removed": titles, "diff": {"before": before, "after": ""}}
