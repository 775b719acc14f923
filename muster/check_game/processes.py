"""Starts processes so that none outlives the check, not even a daemon that one of them has started.

The sandbox does this with psutil, which the package lacks without its extras.
"""

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


class StoppedError(Exception):
    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.number = number


class StopSignals:
    """Holds a signal until the check next waits, so that it cannot cut short the start or the end of a process."""

    def __init__(self) -> None:
        self._number = 0
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            # Under nohup, a hangup is meant to be ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._note)

    def raise_if_stopped(self) -> None:
        if self._number:
            raise StoppedError(self._number)

    def _note(self, number: int, _frame: object) -> None:
        self._number = self._number or number


def start(
    argv: Sequence[str], environment: Mapping[str, str], stdin: int, stdout: int, stderr: int
) -> subprocess.Popen[bytes]:
    """The process gets its own session, so that Ctrl-C reaches only the check."""
    prctl = ctypes.CDLL(None).prctl
    # A descendant whose parent ends becomes our child, and not init's.
    prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    return subprocess.Popen(
        argv,
        env=environment,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
        preexec_fn=partial(prctl, _PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)),
    )


def kill_all(started: Sequence[subprocess.Popen[bytes]]) -> None:
    """Kills these, and then one generation of their orphans after another."""
    for process in started:
        process.kill()
        process.wait()
    spared: set[int] = set()
    while children := set(_children()) - spared:
        for pid in children:
            try:
                os.kill(pid, signal.SIGKILL)
            except PermissionError:
                spared.add(pid)
        for pid in children - spared:
            os.waitpid(pid, 0)


def _children() -> Iterator[int]:
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            # The program's name comes before these fields, and may hold anything.
            _state, parent, _group, session, *_rest = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            # A child in our own session is none of ours: a shell that ran us with `exec` has left it to us.
            if int(parent) == os.getpid() and int(session) != os.getsid(0):
                yield int(folder.name)
