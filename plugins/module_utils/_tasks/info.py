"""Private. The work of fleet_info, fleet_autoscaler_info and gameserver_info: list, filter and query."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypedDict, TypeVar

from .._kube.client import Client
from .._kube.missing import find_missing, find_missing_in_selection, warn_of_missing, warn_of_slips
from .._rules.autoscaling.autoscalers import fleet_name_of
from .._rules.errors import InvalidError
from .._rules.kube import syntax
from .._rules.kube.objects import Json, dig, key_of
from .._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS, GAMESERVERS, NODES, Resource
from .._rules.kube.selectors import LabelSelector
from .._rules.kube.shapes import GameServer, Object
from .._rules.servers import states
from .._rules.servers.summaries import presentable
from .runner import Module, require_not_empty
from .selection import SELECTOR_OPTION, label_selector, namespace_from

INFO_OPTIONS: Json = {
    "name": {"type": "str"},
    "namespace": {"type": "str"},
    "all_namespaces": {"type": "bool", "default": False},
    "query": {"type": "str"},
    **SELECTOR_OPTION,
}
_MAX_QUERY_LENGTH = 4096

_Shape = TypeVar("_Shape", bound=Object)


class InfoOptions(TypedDict):
    name: str | None
    namespace: str | None
    all_namespaces: bool
    query: str | None
    selector: object


class AutoscalerInfoOptions(InfoOptions):
    fleet: str | None


class ServerInfoOptions(InfoOptions):
    fleet: str | None
    states: list[str] | None
    node: str | None


def list_fleets(module: Module[InfoOptions], client: Client) -> dict[str, object]:
    return _look_up(client, FLEETS, "fleets", module, label_selector(module.params))


def list_autoscalers(module: Module[AutoscalerInfoOptions], client: Client) -> dict[str, object]:
    if (fleet := module.params["fleet"]) is not None:
        syntax.check_name(fleet, "fleet")
    # The lookup would select by the fleet's label, which only servers have.
    selector = label_selector({"selector": module.params["selector"]})
    return _look_up(
        client,
        FLEET_AUTOSCALERS,
        "fleet_autoscalers",
        module,
        selector,
        lambda each: fleet in (None, fleet_name_of(each)),
    )


def list_servers(module: Module[ServerInfoOptions], client: Client) -> dict[str, object]:
    require_not_empty(module.params, "states", "node")
    wanted, node = module.params["states"], module.params["node"]

    # The API server cannot filter these, because older Agones CRDs have no field selectors.
    def keep(server: GameServer) -> bool:
        return (not wanted or states.state_of(server) in wanted) and node in (None, states.node_of(server))

    return _look_up(client, GAMESERVERS, "gameservers", module, label_selector(module.params), keep)


def _look_up(
    client: Client,
    resource: Resource[_Shape],
    key: str,
    module: Module[InfoOptions],
    selector: LabelSelector,
    keep: Callable[[_Shape], bool] = lambda _: True,
) -> dict[str, object]:
    """Returns the objects under `key`, or the value of the query under `result`."""
    params = module.params
    search = None if params["query"] is None else _compiled(params["query"])
    fields = ""
    if params["name"] is not None:
        syntax.check_name(params["name"], "name")
        fields = f"metadata.name={params['name']}"
    namespace = None if params["all_namespaces"] else namespace_from(params, client)
    pages = client.pages(resource, namespace, labels=str(selector), fields=fields)
    found = sorted((presentable(obj) for page in pages for obj in page if keep(obj)), key=key_of)
    if not found:
        _explain_nothing(module, client, resource, namespace)
    # A query is there to make the result small, so the objects are not returned beside it.
    return {"changed": False, "count": len(found)} | ({"result": search(found)} if search else {key: found})


def _explain_nothing(
    module: Module[InfoOptions], client: Client, resource: Resource[Object], namespace: str | None
) -> None:
    params = module.params
    found = find_missing_in_selection(client, namespace, label_selector(params))
    if node := dig(params, "node"):
        found += filter(None, [find_missing(client, NODES, None, node)])
    warn_of_missing(module.warn, found)
    # Asking by name is also the way to ask whether something exists.
    if params["name"] is not None and not found:
        warn_of_slips(module.warn, client, resource, [(namespace, params["name"])])


def _compiled(query: str) -> Callable[[Sequence[Object]], object]:
    import jmespath
    from jmespath.exceptions import JMESPathError

    if len(query) > _MAX_QUERY_LENGTH:
        raise InvalidError("query", f"is longer than {_MAX_QUERY_LENGTH} characters")
    try:
        expression = jmespath.compile(query)
    except (JMESPathError, RecursionError) as error:
        raise InvalidError("query", f"is not JMESPath, such as [].metadata.name: {error}") from None

    def search(objects: Sequence[Object]) -> object:
        try:
            return expression.search(objects)
        except (ValueError, TypeError, RecursionError) as error:
            raise InvalidError("query", f"cannot be applied to what was found: {str(error)[:300]}") from None

    return search
