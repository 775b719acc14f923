"""Private. Removes game servers in the only safe way: by writing Shutdown, conditionally."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypedDict

from ..._kube.client import Client, in_parallel
from ..._rules.kube.objects import key_of
from ..._rules.kube.resources import GAMESERVERS
from ..._rules.kube.shapes import GameServer
from ..._rules.servers import states
from ..._rules.servers.summaries import server_summary
from ..results import Diff
from .writing import write_server


class RetirementReport(TypedDict):
    retired: list[dict[str, str]]
    spared: list[dict[str, str]]


@dataclass
class Retirement:
    """Shuts servers down and remembers which, so that a task that fails midway still reports what it did."""

    client: Client
    force: bool
    author: str = "playbook"
    """Who is named as having ended a match."""
    retired: dict[str, GameServer] = field(default_factory=dict)
    """The servers that were shut down, by uid, as they were before the write."""

    def retire(
        self, servers: list[GameServer], still_meant: Callable[[GameServer], bool] = lambda _: True
    ) -> list[GameServer]:
        """Returns the servers that were spared because they are in use."""
        spared = in_parallel(lambda server: self._retire_one(server, still_meant), servers)
        return [server for server in spared if server]

    @property
    def diff(self) -> list[Diff]:
        before = {"/".join(key_of(server)): states.state_of(server) for server in self.retired.values()}
        return [{"before": before, "after": dict.fromkeys(before, states.SHUTDOWN)}] if before else []

    def report(self, spared: list[GameServer]) -> RetirementReport:
        return {"retired": _summaries(list(self.retired.values())), "spared": _summaries(spared)}

    def _retire_one(self, seen: GameServer, still_meant: Callable[[GameServer], bool]) -> GameServer | None:
        uid = seen["metadata"]["uid"]

        def attempt(server: GameServer | None, maybe_written: bool) -> GameServer | None:
            if server is None or states.is_leaving(server):
                if maybe_written:
                    self.retired[uid] = seen
                return None
            # An allocation that came first is reported even if it also changed the labels.
            if states.is_in_use(server) and not self.force:
                return server
            if still_meant(server):
                if not self.client.dry_run:
                    self.client.patch(GAMESERVERS, *key_of(server), states.retire_patch(server, self.author))
                self.retired[uid] = server
            return None

        return write_server(self.client, seen, attempt)


def _summaries(servers: list[GameServer]) -> list[dict[str, str]]:
    return [server_summary(server) for server in sorted(servers, key=key_of)]
