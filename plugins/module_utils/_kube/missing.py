"""Private. When a name has selected nothing, finds out whether it exists.

Nothing here ever fails a task. What the credentials may not read, or the API server does not answer, is left unsaid.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from itertools import islice

from .._rules.kube.api_errors import ApiError, ForbiddenError
from .._rules.kube.missing import Missing, missing_namespace, missing_object, unused_namespace
from .._rules.kube.objects import Key, key_of
from .._rules.kube.resources import FLEETS, NAMESPACES, Resource
from .._rules.kube.selectors import LabelSelector
from .._rules.kube.shapes import Object
from .._rules.names import FLEET_LABEL
from .client import Client

_NAMES_COMPARED = 2000
# Each costs a few requests.
_KEYS_EXPLAINED = 10
# A task may have put its own words before the API server's, so the error's class is no guide.
_NO_NAMESPACE = re.compile(r'namespaces "([a-z0-9-]+)" not found$')


def find_missing_namespace(client: Client, namespace: str | None) -> Missing | None:
    if namespace is None or (exists := _exists(client, NAMESPACES, None, namespace)):
        return None
    candidates = {name for _space, name in _keys(client, NAMESPACES, None)} or {
        space for space, _name in _keys(client, FLEETS, None)
    }
    return unused_namespace(namespace, candidates) if exists is None else missing_namespace(namespace, candidates)


def find_missing(client: Client, resource: Resource[Object], namespace: str | None, name: str) -> Missing | None:
    """Without a namespace, it looks in the whole cluster. A missing namespace is reported in place of the object."""
    if exists := _exists(client, resource, namespace, name):
        return None
    others = set() if exists is None else {each for _space, each in _keys(client, resource, namespace)}
    if not others and (found := find_missing_namespace(client, namespace)):
        return found
    if exists is None:
        return None
    elsewhere = {space for space, _name in _keys(client, resource, None, name)} if namespace else ()
    return missing_object(resource.kind, namespace, name, others, elsewhere)


def find_missing_in_selection(client: Client, namespace: str | None, *selectors: LabelSelector) -> list[Missing]:
    """For servers that were selected by label: the fleets that the selectors name, or else the namespace."""
    fleets = sorted({name for selector in selectors for name in _fleets_named_by(selector)})
    found = [find_missing(client, FLEETS, namespace, name) for name in fleets[:_KEYS_EXPLAINED]]
    return list(dict.fromkeys(filter(None, found or [find_missing_namespace(client, namespace)])))


def hint_at_namespace(client: Client, error: Exception) -> str:
    """Empty unless the API server has refused to create an object because its namespace does not exist."""
    named = _NO_NAMESPACE.search(str(error))
    return missing.hint if named and (missing := find_missing_namespace(client, named[1])) else ""


def describe_missing(client: Client, resource: Resource[Object], namespace: str | None, name: str) -> str:
    """For a task that fails because it has not found this object."""
    return str(find_missing(client, resource, namespace, name) or missing_object(resource.kind, namespace, name, ()))


def warn_of_missing(warn: Callable[[str], None], found: Iterable[Missing | None]) -> None:
    for missing in filter(None, dict.fromkeys(found)):
        warn(str(missing))


def warn_of_missing_selection(
    warn: Callable[[str], None], client: Client, namespace: str | None, selector: LabelSelector
) -> None:
    warn_of_missing(warn, find_missing_in_selection(client, namespace, selector))


def warn_of_slips(
    warn: Callable[[str], None], client: Client, resource: Resource[Object], keys: Iterable[tuple[str | None, str]]
) -> None:
    """For the objects that a task wants removed, or only asks after, and did not find. A second run should be quiet."""
    found = (find_missing(client, resource, *key) for key in islice(keys, _KEYS_EXPLAINED))
    warn_of_missing(warn, (missing for missing in found if missing and missing.is_suspect))


def _fleets_named_by(selector: LabelSelector) -> list[str]:
    listed = [each.values for each in selector.expressions if (each.key, each.operator) == (FLEET_LABEL, "In")]
    names = [dict(selector.labels).get(FLEET_LABEL, ""), *(name for values in listed for name in values)]
    return list(filter(None, names))


def _exists(client: Client, resource: Resource[Object], namespace: str | None, name: str) -> bool | None:
    """None if that cannot be told. The right to get and the right to list each suffice."""
    try:
        try:
            return bool(client.list(resource, namespace, fields=f"metadata.name={name}"))
        except ForbiddenError:
            if namespace is None and resource is not NAMESPACES:
                return None
            return client.get(resource, namespace, name) is not None
    except ApiError:
        return None


def _keys(client: Client, resource: Resource[Object], namespace: str | None, name: str = "") -> list[Key]:
    pages = client.pages(resource, namespace, fields=name and f"metadata.name={name}")
    try:
        return list(islice((key_of(obj) for page in pages for obj in page), _NAMES_COMPARED))
    except ApiError:
        return []
