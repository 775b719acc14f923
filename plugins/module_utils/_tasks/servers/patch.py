"""Private. Makes the SDK's changes to servers, by the sidecar's own rule, and never ends a match unasked."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ..._kube.client import Client, in_parallel
from ..._kube.missing import describe_missing, warn_of_missing_selection, warn_of_slips
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube import syntax
from ..._rules.kube.objects import Json, dig, key_of, labels_of, name_of
from ..._rules.kube.patches import merged
from ..._rules.kube.resources import GAMESERVERS
from ..._rules.kube.shapes import GameServer
from ..._rules.sdk import changes as sdk
from ..._rules.sdk.targets import is_live, is_spared
from ..._rules.servers import states
from ..._rules.servers.summaries import listed, presentable, server_summary
from ..results import Diff, Result, titled_diff
from ..runner import Module, reporting, require_not_empty
from ..selection import label_selector, namespace_from
from .patch_options import PatchOptions, changes_from
from .writing import write_server


class PatchResult(Result):
    gameservers: list[GameServer]
    patched: list[str]
    spared: list[dict[str, str]]


def patch_servers(module: Module[PatchOptions], client: Client) -> PatchResult:
    params = module.params
    namespace, name, selector = namespace_from(params, client), params["name"], label_selector(params)
    changes = changes_from(params, time.time())
    require_not_empty(params, "resource_version")

    def is_meant(server: GameServer) -> bool:
        return name is not None or (is_live(server) and selector.matches(labels_of(server)))

    if name is None:
        servers = list(filter(is_meant, client.list(GAMESERVERS, namespace, labels=str(selector))))
    else:
        servers = list(filter(None, [client.get(GAMESERVERS, namespace, syntax.check_name(name))]))
    patching = Patching(client, changes, params["state"], params["force"], params["resource_version"], is_meant)
    with reporting(patching.report):
        patching.run(servers)
        if name is not None and patching.spared:
            advice = "Its match began while the task ran." if params["force"] else "Set force=true to end its match."
            raise MusterError(f"Players may be on {name}, so nothing was changed. {advice}")
        if name is not None and not patching.outcomes and params["state"] != states.SHUTDOWN:
            raise MusterError(describe_missing(client, GAMESERVERS, namespace, name))
    if not servers and name is None:
        warn_of_missing_selection(module.warn, client, namespace, selector)
    elif not servers and name is not None:
        warn_of_slips(module.warn, client, GAMESERVERS, [(namespace, name)])
    if patching.spared:
        module.warn(f"Left untouched, because players may be on them: {listed(patching.spared)}.")
    return patching.report()


@dataclass(frozen=True)
class Outcome:
    before: GameServer
    after: GameServer
    changed: bool = False

    @property
    def diff(self) -> Diff:
        return titled_diff("/".join(key_of(self.after)), _patchable(self.before), _patchable(self.after))


@dataclass
class Patching:
    """Patches servers and remembers each outcome, so that a task that fails midway still reports what it did."""

    client: Client
    changes: list[sdk.Change]
    state: str | None
    force: bool
    expected_version: str | None
    still_meant: Callable[[GameServer], bool]
    outcomes: list[Outcome] = field(default_factory=list)
    spared: list[GameServer] = field(default_factory=list)

    def run(self, servers: list[GameServer]) -> None:
        """Every server is judged before the first is written."""
        for server in servers:
            if not self._spares(server, server):
                self._patch_for(server)
        in_parallel(self._patch_one, servers)

    def report(self) -> PatchResult:
        outcomes = sorted(self.outcomes, key=lambda outcome: name_of(outcome.after))
        written = [outcome for outcome in outcomes if outcome.changed]
        return {
            "changed": bool(written),
            "diff": [outcome.diff for outcome in written],
            "gameservers": [presentable(outcome.after) for outcome in outcomes],
            "patched": [name_of(outcome.after) for outcome in written],
            "spared": [server_summary(server) for server in sorted(self.spared, key=name_of)],
        }

    def _spares(self, server: GameServer, first_seen: GameServer) -> bool:
        return is_spared(server, first_seen, self.state, force=self.force)

    def _patch_for(self, server: GameServer) -> Json | None:
        try:
            patch = sdk.sdk_patch(server, self.changes)
        except InvalidError as error:
            raise MusterError(f"GameServer {name_of(server)}: {error}") from None
        version = server["metadata"]["resourceVersion"]
        if patch and self.expected_version not in (None, version):
            raise MusterError(
                f"GameServer {name_of(server)} is at version {version}, not resource_version "
                f"{self.expected_version}. Read it and decide again.",
                resource_version=version,
            )
        return patch

    def _patch_one(self, seen: GameServer) -> None:
        def attempt(server: GameServer | None, maybe_written: bool) -> None:
            if server is None:
                if maybe_written:
                    self.outcomes.append(Outcome(seen, sdk.changed(seen, self.changes), changed=True))
            elif self._spares(server, seen):
                self.spared.append(server)
            elif maybe_written and sdk.changed(server, self.changes) == server:
                self.outcomes.append(Outcome(seen, server, changed=True))
            elif self.still_meant(server):
                self.outcomes.append(self._write(server))

        write_server(self.client, seen, attempt)

    def _write(self, server: GameServer) -> Outcome:
        if (patch := self._patch_for(server)) is None:
            return Outcome(server, server)
        if self.client.dry_run:
            return Outcome(server, merged(server, patch), changed=True)
        return Outcome(server, self.client.patch(GAMESERVERS, *key_of(server), patch), changed=True)


def _patchable(server: GameServer) -> dict[str, object]:
    fields = {"metadata": ("labels", "annotations"), "status": ("state", "reservedUntil", "counters", "lists")}
    return {name: value for part, names in fields.items() for name in names if (value := dig(server, part, name))}
