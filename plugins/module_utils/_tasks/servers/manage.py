"""Private. Creates single game servers, or shuts servers down by name or by label."""

from __future__ import annotations

from collections.abc import Callable

from ..._kube.client import Client
from ..._kube.missing import warn_of_missing_selection
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.api_errors import NotInstalledError
from ..._rules.kube.objects import labels_of
from ..._rules.kube.resources import GAMESERVERS
from ..._rules.kube.shapes import GameServer
from ..._rules.manifests.updates import server_update
from ..._rules.servers import states
from ..._rules.servers.summaries import listed
from ..manifests.present_absent import StateOptions, apply_all, find_stored
from ..manifests.reading import read_manifests
from ..results import Result
from ..runner import Module, reporting
from ..selection import label_selector, namespace_from
from ..waiting import deadline_from, wait_for_server, wait_until_gone
from .shutdown import Retirement, RetirementReport


class ServerOptions(StateOptions):
    selector: object
    fleet: str | None
    force: bool


class PresentServers(Result):
    gameserver: GameServer
    gameservers: list[GameServer]


class AbsentServers(Result, RetirementReport):
    pass


def manage_servers(module: Module[ServerOptions], client: Client) -> Result:
    deadline = deadline_from(module.params, client)
    if module.params["state"] == "absent":
        return _absent(module, client, deadline)
    return _present(module, client, deadline)


def _present(module: Module[ServerOptions], client: Client, deadline: float | None) -> PresentServers:
    for option in ("selector", "fleet"):
        if module.params.get(option) is not None:
            raise InvalidError(option, "works only with state=absent; give name, definition or src")
    manifests = read_manifests(module.params, GAMESERVERS, client.default_namespace, module.warn)
    applied = apply_all(module, client, GAMESERVERS, manifests, server_update)
    warn_of_broken(applied.objects, module.warn)

    def report() -> PresentServers:
        shown = applied.shown
        return {**applied.result, "gameserver": shown[0], "gameservers": shown}

    with reporting(report):
        if deadline:
            applied.objects = [wait_for_server(client, server, deadline) for server in applied.objects]
    return report()


def warn_of_broken(servers: list[GameServer], warn: Callable[[str], None]) -> None:
    if broken := [server for server in servers if states.state_of(server) in states.BROKEN]:
        warn(f"{listed(broken)} will not recover. Remove with state=absent and wait=true, then create again.")


def _absent(module: Module[ServerOptions], client: Client, deadline: float | None) -> AbsentServers:
    params = module.params
    by_label = params["selector"] is not None or params["fleet"] is not None
    servers = _find(module, client, by_label=by_label)
    retirement = Retirement(client, params["force"])
    spared = [] if params["force"] else list(filter(states.is_in_use, servers))

    def report() -> AbsentServers:
        return {**retirement.report(spared), "changed": bool(retirement.retired), "diff": retirement.diff}

    with reporting(report):
        if by_label or not spared:
            selector = label_selector(params)
            spared = retirement.retire(servers, lambda server: selector.matches(labels_of(server)))
        if spared and not by_label:
            raise MusterError(f"Players may be on {listed(spared)}. Let the match end, or set force=true to end it.")
        if spared:
            module.warn(f"Left running, because players may be on them: {listed(spared)}.")
        leaving = [*retirement.retired.values(), *filter(states.is_leaving, servers)]
        if deadline and (left := wait_until_gone(client, GAMESERVERS, leaving, deadline)):
            raise MusterError(f"Still there after wait_timeout: {listed(left)}. Check their Pods and the controller.")
    return report()


def _find(module: Module[ServerOptions], client: Client, *, by_label: bool) -> list[GameServer]:
    params = module.params
    if not by_label:
        manifests = read_manifests(params, GAMESERVERS, client.default_namespace, module.warn)
        return find_stored(client, GAMESERVERS, manifests, module.warn)
    namespace, selector = namespace_from(params, client), label_selector(params)
    try:
        servers = client.list(GAMESERVERS, namespace, labels=str(selector))
    except NotInstalledError:
        return []
    if not servers:
        warn_of_missing_selection(module.warn, client, namespace, selector)
    return servers
