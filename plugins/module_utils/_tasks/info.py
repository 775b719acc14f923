"""Private. What the `_info` modules share: their options, the listing and the JMESPath query."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._kube.client import Client
from .._rules.errors import InvalidError
from .._rules.kube import syntax
from .._rules.kube.objects import Json, key_of
from .._rules.kube.resources import Resource
from .._rules.servers.summaries import presentable
from .selection import SELECTOR_OPTION, label_selector, namespace_from

INFO_OPTIONS: Json = {
    "name": {"type": "str"},
    "namespace": {"type": "str"},
    "all_namespaces": {"type": "bool", "default": False},
    "query": {"type": "str"},
    **SELECTOR_OPTION,
}
_MAX_QUERY_LENGTH = 4096


def look_up(client: Client, resource: Resource, params: Json, keep: Callable[[Json], bool] = lambda _: True) -> Json:
    search = None if params["query"] is None else _compiled(params["query"])
    fields = ""
    if params["name"] is not None:
        syntax.check_name(params["name"], "name")
        fields = f"metadata.name={params['name']}"
    namespace = None if params["all_namespaces"] else namespace_from(params, client)
    pages = client.pages(resource, namespace, labels=str(label_selector(params)), fields=fields)
    found = sorted((presentable(obj) for page in pages for obj in page if keep(obj)), key=key_of)
    # A query is there to make the result small, so the objects are not returned beside it.
    return {"changed": False, "count": len(found)} | ({"result": search(found)} if search else {resource.plural: found})


def _compiled(query: str) -> Callable[[list[Json]], Any]:
    import jmespath
    from jmespath.exceptions import JMESPathError

    if len(query) > _MAX_QUERY_LENGTH:
        raise InvalidError("query", f"is longer than {_MAX_QUERY_LENGTH} characters")
    try:
        expression = jmespath.compile(query)
    except (JMESPathError, RecursionError) as error:
        raise InvalidError("query", f"is not JMESPath, such as [].metadata.name: {error}") from None

    def search(objects: list[Json]) -> Any:
        try:
            return expression.search(objects)
        except (ValueError, TypeError, RecursionError) as error:
            raise InvalidError("query", f"cannot be applied to what was found: {str(error)[:300]}") from None

    return search
