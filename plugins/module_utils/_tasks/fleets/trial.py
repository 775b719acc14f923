"""Private. Runs one server of a Fleet's build on trial, and reads its log if it crashes."""

from __future__ import annotations

from contextlib import suppress

from ..._kube.client import Client
from ..._rules import names
from ..._rules.fleets.trials import has_started, is_the_builds_fault, trial_of
from ..._rules.kube.api_errors import ConflictError, RefusedError
from ..._rules.kube.objects import key_of
from ..._rules.kube.resources import GAMESERVERS
from ..._rules.kube.shapes import Fleet, GameServer
from ..._rules.servers import states
from ..._rules.servers.blockers import server_blockers
from ..servers.shutdown import Retirement
from ..waiting import evidence, log_report


class Trial:
    def __init__(self, client: Client, fleet: Fleet) -> None:
        self._client = client
        self._wanted = trial_of(fleet)
        self._server: GameServer | None = None
        self._setback = ""
        self._was_used = False
        self.has_started = self.has_failed = False

    def advance(self) -> None:
        """Starts the server, or looks at it again."""
        if self.has_failed:
            return
        if not self._was_used:
            # What an interrupted run left may have failed for a cause that has been mended since.
            self._was_used = True
            self.end()
        if self._server:
            self._server = self._client.get(GAMESERVERS, *key_of(self._server))
        if not self._server:
            self._start()
        if self._server:
            self.has_started = has_started(self._server)
            if states.state_of(self._server) in states.BROKEN:
                self._judge_the_broken_server()

    def _judge_the_broken_server(self) -> None:
        """A server that broke by no fault of the build makes way for another."""
        self._setback = self.cause()
        self.has_failed = is_the_builds_fault(self._setback)
        if not self.has_failed:
            self.end()
            self._server = None

    def _start(self) -> None:
        try:
            self._server = self._client.create(GAMESERVERS, key_of(self._wanted)[0], self._wanted)
        except ConflictError:
            # It is ours if a reply was lost, and as good as ours if another run has started it.
            found = self._client.get(GAMESERVERS, *key_of(self._wanted))
            self._server = None if found is None or states.is_leaving(found) else found
        except RefusedError as error:
            self._setback = f"no server could be created to try the build: {error}"

    def cause(self) -> str:
        """Why it is not Ready, or an empty text if there was no trial."""
        if not self._server:
            return self._setback
        return server_blockers([self._server], *evidence(self._client, key_of(self._server)[0]))[0]

    def log_report(self) -> list[str]:
        return log_report(self._client, self._server) if self._server and self.has_failed else []

    def end(self) -> list[GameServer]:
        """A trial that is in use is a match like any other, so it is spared and returned."""
        if self._was_used:
            label = f"{names.TRIAL_OF_LABEL}={self._wanted['metadata']['labels'][names.TRIAL_OF_LABEL]}"
            with suppress(RefusedError):
                trials = self._client.list(GAMESERVERS, key_of(self._wanted)[0], labels=label)
                return Retirement(self._client, force=False).retire(trials)
        return []
