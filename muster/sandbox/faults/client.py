"""Asks a sandbox's fault agent for faults, and starts the agent if need be. Every call blocks."""

import fcntl
import json
import os
import socket
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from typing import Self

from ansible_collections.muster.agones.plugins.module_utils._host.processes import ProcessError, Program
from ansible_collections.muster.agones.plugins.module_utils._kube.polling import polls_for
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.sandbox.faults.request import SOCKET, FaultError, Kind, Onset, Outcome, Request
from muster.sandbox.install import python_environment
from muster.sandbox.state import Folder

_AGENT = "faults"
_START_SECONDS = 60
_ANSWER_SECONDS = 300


class _Line:
    """One connection to the agent."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._replies = connection.makefile("rb")

    def ask(self, message: Mapping[str, object]) -> Json:
        try:
            self._connection.sendall(json.dumps(message).encode() + b"\n")
            reply: Json = json.loads(self._replies.readline())
        except (OSError, ValueError) as error:
            raise FaultError("the sandbox's fault agent did not answer. See cluster/faults.log.") from error
        if "error" in reply:
            raise FaultError(reply["error"])
        return reply

    def close(self) -> None:
        self._replies.close()
        self._connection.close()


class Fault:
    """A fault that lasts until `heal`, or until the end of its `with` block."""

    def __init__(self, line: _Line, onset: Onset) -> None:
        self.description: str = onset.description
        self.node: str = onset.node
        """The node that it hit, if any."""
        self.server: str = onset.server
        """The server whose game it crashed, if any."""
        self._line: _Line | None = line
        self._outcome: Outcome | None = None

    def heal(self) -> Outcome:
        """Return once the sandbox is whole again. A second call gives the same outcome."""
        line, self._line = self._line, None
        if line:
            with closing(line):
                self._outcome = Outcome(**line.ask({}))
        if self._outcome is None:
            raise FaultError(f"this fault could not be healed: {self.description}")
        return self._outcome

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.heal()


class FaultClient:
    def __init__(self, folder: Folder) -> None:
        """Refuses anything but a running sandbox, and changes nothing."""
        state = folder.load()
        if not state or not state.supervised or not state.ready:
            raise FaultError(f"faults act only on a running sandbox, and there is none in {folder.path}.")
        if state.nodes == "kubelet":
            raise FaultError("faults need a sandbox with simulated or process nodes, and this one has real kubelets.")
        self._folder = folder

    def prepare(self, kinds: Iterable[Kind]) -> None:
        """Do now what the first fault of each kind would: a lost reply or a slow API first restarts the services."""
        with closing(self._connect()) as line:
            line.ask({"prepare": list(kinds)})

    def begin(self, request: Request) -> Fault:
        with ExitStack() as stack:
            line = stack.enter_context(closing(self._connect()))
            fault = Fault(line, Onset(**line.ask({"begin": asdict(request)})))
            stack.pop_all()
        return fault

    def _connect(self) -> _Line:
        processes = self._folder.cluster
        folder = os.open(processes.folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if not processes.pid(_AGENT):
                argv = [sys.executable, "-P", "-m", "muster.sandbox.faults.agent", str(self._folder.path)]
                processes.start(_AGENT, Program(argv, python_environment(), leftovers=[SOCKET]))
            fcntl.flock(folder, fcntl.LOCK_UN)
            for _poll in polls_for(_START_SECONDS, pause=0.05, growth=1):
                processes.require_running(_AGENT)
                # A socket's path may have only 107 bytes, which the sandbox's own can exceed.
                if connection := _connected(f"/proc/self/fd/{folder}/{SOCKET}"):
                    return _Line(connection)
        except ProcessError as error:
            raise FaultError(str(error)) from error
        finally:
            os.close(folder)
        raise FaultError(f"the sandbox's fault agent did not start in {_START_SECONDS} s.")


def _connected(path: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_ANSWER_SECONDS)
    with suppress(FileNotFoundError, ConnectionRefusedError):
        connection.connect(path)
        return connection
    connection.close()
    return None
