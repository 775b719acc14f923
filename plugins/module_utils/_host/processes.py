"""Private. Background processes on a Linux host, each known by a record and a log in one folder.

A record outlives its process, so whoever can read the folder can stop a process and start it again.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from .._kube.polling import polls_for

_RECORD_VERSION = 1
_RECORD_SUFFIX = ".process"
_KILL_SECONDS = 10.0
_LOG_TAIL_BYTES = 2000

# These are kept so that Python does not warn about children that are meant to outlive it.
_children: list[subprocess.Popen[bytes]] = []


class ProcessError(Exception):
    pass


@dataclass(frozen=True)
class Program:
    argv: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    # A digest of what the program reads besides its arguments.
    inputs: str = ""
    # Files in the folder that the program leaves when it is killed, and that would keep it from starting again.
    leftovers: list[str] = field(default_factory=list)


class _Record(TypedDict, total=False):
    version: int
    pid: int
    identity: str | None
    program: dict[str, Any]


def identity(pid: int) -> str | None:
    """Returns a text that tells this process from any other with the same id, or None if it does not run."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, threads, started = fields[0], fields[17], fields[19]
    # The first thread shows as a zombie while the others still hold the sockets.
    if state in "ZX" and int(threads) <= 1:
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{started}"


def end(pid: int, expected: str | None, grace_seconds: float) -> None:
    """SIGTERM, then SIGKILL once the grace is over. Returns when the process is gone."""
    steps = [(signal.SIGTERM, grace_seconds)] if grace_seconds else []
    for number, seconds in [*steps, (signal.SIGKILL, _KILL_SECONDS)]:
        if expected is None or identity(pid) != expected:
            return
        with suppress(ProcessLookupError):
            os.kill(pid, number)
        if any(identity(pid) != expected for _poll in polls_for(seconds, pause=0.01, growth=1)):
            return
    raise ProcessError(f"process {pid} is still there {_KILL_SECONDS:g} s after SIGKILL")


def write_private(path: Path, text: str) -> None:
    """Replace `path` in one step, with a file that only its owner can read."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
    draft.replace(path)


def tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_TAIL_BYTES))
        return file.read().decode(errors="replace").strip()


class Processes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob(f"*{_RECORD_SUFFIX}"))

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def log_end(self, name: str) -> str:
        return tail(self.log(name))

    def program(self, name: str) -> Program | None:
        record = self._read(name)
        return Program(**record["program"]) if record else None

    def pid(self, name: str) -> int | None:
        """Returns None unless the process is running."""
        record = self._read(name)
        running = record and record["identity"] and identity(record["pid"]) == record["identity"]
        return record["pid"] if running else None

    def start(self, name: str, program: Program | None = None) -> None:
        """Start `program`, or else what last ran under this name."""
        program = program or self.program(name)
        if program is None:
            raise ProcessError(f"{self.folder} has no record of {name}")
        if self.pid(name):
            raise ProcessError(f"{name} is already running")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for leftover in program.leftovers:
            (self.folder / leftover).unlink(missing_ok=True)
        with self.log(name).open("ab") as log:
            try:
                child = subprocess.Popen(
                    program.argv,
                    env=program.environment,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                raise ProcessError(f"cannot start {name}: {error}") from error
        _children.append(child)
        record = {"version": _RECORD_VERSION, "pid": child.pid, "identity": identity(child.pid)}
        write_private(self._path(name), json.dumps(record | {"program": asdict(program)}))

    def stop(self, name: str, grace_seconds: float = 30) -> None:
        if record := self._read(name):
            end(record["pid"], record["identity"], grace_seconds)

    def remove(self, name: str) -> None:
        self.stop(name)
        self._path(name).unlink(missing_ok=True)

    def require_running(self, name: str) -> None:
        if not self.pid(name):
            raise ProcessError(f"{name} has stopped. Its log ends:\n{self.log_end(name)}")

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}{_RECORD_SUFFIX}"

    def _read(self, name: str) -> _Record:
        path = self._path(name)
        try:
            record: _Record = json.loads(path.read_text())
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise ProcessError(f"{path} is damaged: stop {name} yourself, then delete the file") from error
        if record.get("version") != _RECORD_VERSION:
            raise ProcessError(f"{path} is from another release of Muster: stop {name} with that release")
        return record
