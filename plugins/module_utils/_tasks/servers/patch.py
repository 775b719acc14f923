"""Private. Makes the SDK's changes to servers, by the sidecar's own rule, and never ends a match unasked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ..._kube.client import Client, in_parallel
from ..._kube.errors import ModuleError
from ..._rules.errors import InvalidError
from ..._rules.kube.objects import Json, dig, key_of, name_of
from ..._rules.kube.patches import merged
from ..._rules.kube.resources import GAMESERVERS
from ..._rules.kube.shapes import GameServer
from ..._rules.sdk import changes as sdk
from ..._rules.servers import states
from .writing import write_server


@dataclass(frozen=True)
class Outcome:
    before: Json
    after: Json
    changed: bool = False

    @property
    def diff(self) -> Json:
        header = "/".join(key_of(self.after))
        before, after = _patchable(self.before), _patchable(self.after)
        return {"before": before, "after": after, "before_header": header, "after_header": header}


@dataclass
class Patching:
    """Keeps account as it goes, so that a task that fails midway still reports what it did."""

    client: Client
    changes: list[sdk.Change]
    state: str | None
    force: bool
    expected_version: str | None
    still_meant: Callable[[Json], bool]
    outcomes: list[Outcome] = field(default_factory=list)
    spared: list[Json] = field(default_factory=list)

    def run(self, servers: list[GameServer]) -> None:
        """Every server is judged before the first is written."""
        for server in servers:
            if not self._spares(server, server):
                self._patch_for(server)
        in_parallel(self._patch_one, servers)

    def _spares(self, server: GameServer, first_seen: Json) -> bool:
        if not states.is_in_use(server) or self.state in (None, states.ALLOCATED, states.state_of(server)):
            return False
        # Force speaks of the matches that the task found, not of one that began since.
        return not self.force or sdk.allocation_mark(server) not in (None, sdk.allocation_mark(first_seen))

    def _patch_for(self, server: GameServer) -> Json | None:
        try:
            patch = sdk.sdk_patch(server, self.changes)
        except InvalidError as error:
            raise ModuleError(f"GameServer {name_of(server)}: {error}") from None
        version = server["metadata"]["resourceVersion"]
        if patch and self.expected_version not in (None, version):
            raise ModuleError(
                f"GameServer {name_of(server)} is at version {version}, not resource_version "
                f"{self.expected_version}. Read it and decide again.",
                resource_version=version,
            )
        return patch

    def _patch_one(self, seen: Json) -> None:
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


def _patchable(server: GameServer) -> Json:
    fields = {"metadata": ("labels", "annotations"), "status": ("state", "reservedUntil", "counters", "lists")}
    return {name: value for part, names in fields.items() for name in names if (value := dig(server, part, name))}
