"""One run of a game beside its sidecar: the processes, and the journal of what they do."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.check_game import processes
from muster.check_game.journal import Event, Journal, Kind
from muster.check_game.output import Output
from muster.check_game.plan import Plan
from muster.check_game.pod import player_variables

_POLL_SECONDS = 0.05
_SIDECAR_START_SECONDS = 120
# No less than a pipe can hold, so that one read takes all that has been written.
_READ_BYTES = 1024 * 1024


class CannotStartError(MusterError):
    """The game's command cannot be run."""


class Rig:
    def __init__(self, plan: Plan, output: Output, signals: processes.StopSignals) -> None:
        self.plan = plan
        self.journal = Journal()
        self._output = output
        self._signals = signals
        self._server = plan.game.server
        self._started: list[subprocess.Popen[bytes]] = []
        self._running: dict[Kind, subprocess.Popen[bytes]] = {}
        """The game and the command that plays it, by the event that tells of their exit."""
        self._sidecar: subprocess.Popen[bytes] | None = None
        self._unfinished_event = b""

    def __enter__(self) -> Self:
        self._printed, self._printing = os.pipe()
        self._reported, self._reporting = os.pipe()
        return self

    def __exit__(self, *_error: object) -> None:
        processes.kill_all(self._started)
        try:
            self._read(0)
        finally:
            for end in (self._printed, self._printing, self._reported, self._reporting):
                os.close(end)

    @property
    def state(self) -> str:
        return states.state_of(self._server)

    @property
    def is_running(self) -> bool:
        return Kind.EXITED in self._running

    def say(self, step: str) -> None:
        self._output.mark(step)
        print(step, file=sys.stderr, flush=True)

    def note(self, kind: Kind, detail: str = "") -> Event:
        self._read(0)
        self.journal.add(event := Event(time.monotonic(), kind, self.state, detail))
        return event

    def wait(self, is_done: Callable[[], object], seconds: float) -> bool:
        """Keeps the journal until `is_done` or for this long, and says whether it is done."""
        deadline = time.monotonic() + seconds
        while True:
            self._signals.raise_if_stopped()
            # Taken before the last look, so that a check that was itself held up misses nothing.
            is_late = time.monotonic() >= deadline
            self._read(0)
            self._notice_exits()
            if (done := bool(is_done())) or is_late:
                return done
            self._read_for(_POLL_SECONDS)

    def start_sidecar(self) -> None:
        sdk, pings, now = self._server["spec"]["sdkServer"], self.plan.game.pings, time.monotonic()
        argv = [
            *(sys.executable, "-P", "-m", "muster.check_game.sidecar", "--local"),
            *(f"--grpc-port={sdk['grpcPort']}", f"--http-port={sdk['httpPort']}"),
            f"--feature-gates=PlayerTracking={self.plan.player_tracking}",
        ]
        self._sidecar = processes.start(argv, os.environ, subprocess.PIPE, self._reporting, self._printing)
        self._started.append(self._sidecar)
        game = self.journal.first(Kind.STARTED)
        probe_in = max(pings.initial_delay - (now - game.at if game else 0), 0) if pings else None
        self.order({"server": self._server, "probe_in": probe_in})
        if not self.wait(lambda: self.journal.first(Kind.LISTENING, after=now), _SIDECAR_START_SECONDS):
            raise MusterError(f"the sidecar did not start within {_SIDECAR_START_SECONDS} s")

    def kill_sidecar(self) -> Event:
        sidecar, self._sidecar = self._sidecar, None
        assert sidecar
        sidecar.kill()
        sidecar.wait()
        killed = self.note(Kind.SIDECAR_KILLED)
        self._unfinished_event = b""
        return killed

    def order(self, order: Json) -> None:
        orders = self._sidecar.stdin if self._sidecar else None
        assert orders
        with suppress(BrokenPipeError):  # The next wait tells why the sidecar has ended.
            orders.write(orjson.dumps(order) + b"\n")
            orders.flush()

    def start_game(self) -> None:
        game = self.plan.game
        self.note(Kind.STARTED)
        try:
            self._start(Kind.EXITED, game.argv, dict(game.environment))
        except (OSError, ValueError) as error:
            is_missing = isinstance(error, FileNotFoundError)
            reason = "its interpreter or loader is missing" if is_missing else getattr(error, "strerror", error)
            raise CannotStartError(f"COMMAND: cannot run {game.argv[0]!r}: {reason}") from error

    def start_play(self, command: str) -> None:
        self.note(Kind.PLAY_STARTED)
        self._start(Kind.PLAY_EXITED, ["/bin/sh", "-c", command], os.environ | player_variables(self._server))

    def terminate_game(self) -> None:
        """As the kubelet does, it signals only the first process."""
        if game := self._running.get(Kind.EXITED):
            self.note(Kind.SIGTERM)
            game.terminate()

    def _start(self, exit_kind: Kind, argv: list[str], environment: dict[str, str]) -> None:
        process = processes.start(argv, environment, subprocess.DEVNULL, self._printing, self._printing)
        self._started.append(process)
        self._running[exit_kind] = process

    def _notice_exits(self) -> None:
        for kind, process in list(self._running.items()):
            if process.poll() is not None:
                del self._running[kind]
                self.note(kind, str(process.returncode))
        if self._sidecar and self._sidecar.poll() is not None:
            self._read(0)
            said = self._output.lines()[-1].removeprefix("muster check-game: ")
            raise MusterError(f"the sidecar ended with code {self._sidecar.returncode}: {said}")

    def _read_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._read(left)

    def _read(self, seconds: float) -> None:
        readable = select.select([self._printed, self._reported], [], [], seconds)[0]
        if self._printed in readable:
            self._output.add(os.read(self._printed, _READ_BYTES))
        if self._reported in readable:
            *lines, self._unfinished_event = (self._unfinished_event + os.read(self._reported, _READ_BYTES)).split(
                b"\n"
            )
            for fields in map(orjson.loads, lines):
                self._server = fields.get("server", self._server)
                self.journal.add(Event(fields["at"], Kind(fields["kind"]), fields["state"], fields["detail"]))
