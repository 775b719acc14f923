"""Private. Applies the limits on servers' lives in one pass, for a cluster whose control plane does not."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypedDict

from ..._kube.client import Client, in_parallel
from ..._kube.missing import warn_of_missing_selection
from ..._rules.diagnosis.matches import Account, ended_account, event_for
from ..._rules.errors import InvalidError
from ..._rules.fleets.aging import plan_aging
from ..._rules.fleets.ownership import fleet_key
from ..._rules.fleets.scaling import desired_replicas
from ..._rules.kube.api_errors import ApiError, ConflictError
from ..._rules.kube.objects import Json, Key, key_of, name_of, version_of
from ..._rules.kube.patches import merged
from ..._rules.kube.resources import EVENTS, FLEETS, GAMESERVERS, NODES, PODS
from ..._rules.kube.shapes import Fleet, GameServer
from ..._rules.matches.deadlines import Outlook, ending_patch, outlook_of
from ..._rules.matches.hearing import NEED_A_HEARING, is_cut_off
from ..._rules.nodes import fitness
from ..._rules.nodes.match_endings import Ending, is_in_match
from ..._rules.servers import states
from ..results import Result
from ..runner import Module, reporting, require_range
from ..selection import label_selector, namespace_from
from ..servers.shutdown import Retirement
from ..servers.writing import write_server


class LimitOptions(TypedDict):
    namespace: str | None
    all_namespaces: bool
    fleet: str | None
    grace_seconds: int


class LimitResult(Result):
    ended: list[Account]
    replaced: list[dict[str, str]]
    held: dict[str, str]


def enforce_limits(module: Module[LimitOptions], client: Client) -> LimitResult:
    params = module.params
    require_range(params, "grace_seconds", 0, 600)
    namespace = None if params["all_namespaces"] else namespace_from(params, client)
    selector = label_selector({"selector": None, "fleet": params["fleet"]})
    if not (servers := client.list(GAMESERVERS, namespace, labels=str(selector))):
        warn_of_missing_selection(module.warn, client, namespace, selector)
    run = _Pass(
        client, {key_of(each): each for each in client.list(FLEETS, namespace)}, Retirement(client, force=False)
    )
    with reporting(run.report):
        due = list(filter(None, in_parallel(run.look_at, servers)))
        run.replace_old(servers)
        if due and not client.dry_run:
            # One pass cannot know of an outage that has just ended, so it waits as if there had been one.
            module.show_progress(
                f"{len(due)} matches are due; their games have {params['grace_seconds']} s to be heard"
            )
            time.sleep(params["grace_seconds"])
        in_parallel(run.end, due)
    for warning in sorted(run.warnings.values()):
        module.warn(warning)
    return run.report()


@dataclass
class _Pass:
    client: Client
    fleets: dict[Key, Fleet]
    retirement: Retirement
    ended: list[Account] = field(default_factory=list)
    held: dict[str, str] = field(default_factory=dict)
    warnings: dict[object, str] = field(default_factory=dict)
    has_noted: bool = False
    ends: dict[str, str] = field(default_factory=dict)
    """The state into which each ended match's server went."""

    def report(self) -> LimitResult:
        diff = [{"before": dict.fromkeys(self.ends, states.ALLOCATED), "after": self.ends}] if self.ends else []
        return {
            "changed": bool(self.has_noted or self.ended or self.retirement.retired),
            "diff": [*diff, *self.retirement.diff],  # type: ignore[list-item]
            "ended": sorted(self.ended, key=lambda each: (each["namespace"], each["server"])),
            "replaced": self.retirement.report([])["retired"],
            "held": dict(sorted(self.held.items())),
        }

    def look_at(self, seen: GameServer) -> GameServer | None:
        """Stores what the limits need to know. Returns the server if its match is due to end."""

        def attempt(server: GameServer | None, maybe_written: bool) -> GameServer | None:
            self.has_noted |= maybe_written
            if server is None:
                return None
            outlook = self._outlook(server)
            if outlook.bookkeeping:
                server, self.has_noted = self._patch(server, outlook.bookkeeping), True
            return server if outlook.deadlines and self._due_ending(server) else None

        return write_server(self.client, seen, attempt)

    def end(self, seen: GameServer) -> None:
        sent: tuple[GameServer, GameServer, Ending] | None = None

        def attempt(server: GameServer | None, maybe_written: bool) -> None:
            nonlocal sent
            if sent and maybe_written and not is_in_match(server):
                self._note_end(*sent)
            elif server and (ending := self._due_ending(server)):
                patch = ending_patch(server, ending, time.time())
                sent = server, merged(server, patch), ending
                self._patch(server, patch)
                self._note_end(*sent)

        write_server(self.client, seen, attempt)

    def replace_old(self, servers: list[GameServer]) -> None:
        members: dict[Key, list[GameServer]] = {}
        for server in servers:
            members.setdefault(fleet_key(server), []).append(server)
        nodes = {name_of(each): each for each in self.client.list(NODES, None)}

        def is_usable(server: GameServer) -> bool:
            return fitness.is_usable(server, nodes.get(states.node_of(server)))

        old: list[GameServer] = []
        for key in members.keys() & self.fleets.keys():
            fleet = self.fleets[key]
            aging = plan_aging(fleet["spec"], desired_replicas(fleet), members[key], time.time(), is_usable)
            old += aging.retire
            self.held |= {"/".join(key_of(each)): "its fleet's Ready floor needs it" for each in aging.held}
        # A server that has changed since may have played a match, and so may not be old any more.
        versions = set(map(version_of, old))
        self.retirement.retire(old, lambda server: version_of(server) in versions)

    def _outlook(self, server: GameServer) -> Outlook:
        try:
            return outlook_of(server, time.time(), misses_matches=True)
        except InvalidError as error:
            self.warnings.setdefault((fleet_key(server), str(error)), f"No limit applies to {name_of(server)}: {error}")
            return Outlook()

    def _due_ending(self, server: GameServer) -> Ending | None:
        due = [each.ending for each in self._outlook(server).deadlines if each.at <= time.time()]
        if set(due) & set(NEED_A_HEARING):
            node = self.client.get(NODES, None, name) if (name := states.node_of(server)) else None
            if is_cut_off(server, self.client.get(PODS, *key_of(server)), node):
                due = [each for each in due if each not in NEED_A_HEARING]
                if not due:
                    self.held["/".join(key_of(server))] = "its game cannot be heard: its node or its sidecar is down"
        return due[0] if due else None

    def _patch(self, server: GameServer, patch: Json) -> GameServer:
        return merged(server, patch) if self.client.dry_run else self.client.patch(GAMESERVERS, *key_of(server), patch)

    def _note_end(self, server: GameServer, after: GameServer, ending: Ending) -> None:
        account = ended_account(server, after, ending, None, time.time())
        self.ended.append(account)
        self.ends["/".join(key_of(server))] = states.state_of(after)
        if self.client.dry_run:
            return
        try:
            # Muster's controller may have reported the same end.
            with suppress(ConflictError):
                event = event_for(server, account, self.fleets.get(fleet_key(server)), "match_limits")
                self.client.create(EVENTS, account["namespace"], event)
        except ApiError as error:
            self.warnings["events"] = f"An end was not stored as an Event, so match_info will not know of it: {error}"
