"""Private. Services as systemd units, with the interface of `Processes`."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
from dataclasses import asdict
from pathlib import Path

from .processes import ProcessError, Program, write_private

_RECORD_VERSION = 1
_RECORD_SUFFIX = ".unit"


def has_systemd() -> bool:
    """Root uses the system's manager. Another user needs one of their own that outlives their logins."""
    if not Path("/run/systemd/system").is_dir() or not shutil.which("systemctl"):
        return False
    if os.geteuid() == 0:
        return True
    return _run("loginctl", "show-user", str(os.geteuid()), "--property=Linger", "--value").stdout.strip() == "yes"


def unit_text(name: str, program: Program, folder: Path, *, system: bool) -> str:
    def word(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("%", "%%")

    command = " ".join([word(program.argv[0]), *(word(each).replace("$", "$$") for each in program.argv[1:])])
    lines = [
        "[Unit]",
        f"Description=Muster {name}",
        *(["Wants=network-online.target", "After=network-online.target"] if system else []),
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        "Type=exec",
        f"ExecStart={command}",
        f"WorkingDirectory={str(folder).replace('%', '%%')}",
        *(f"Environment={word(f'{key}={value}')}" for key, value in sorted(program.environment.items())),
        "Restart=always",
        "RestartSec=2",
        "TimeoutStopSec=30",
        "LimitNOFILE=65536",
        "UMask=0077",
        "NoNewPrivileges=yes",
        *(["ProtectSystem=full", "CapabilityBoundingSet=CAP_NET_BIND_SERVICE CAP_DAC_READ_SEARCH"] if system else []),
        "",
        "[Install]",
        f"WantedBy={'multi-user' if system else 'default'}.target",
    ]
    return "\n".join(lines) + "\n"


class Units:
    def __init__(self, folder: Path, unit_folder: Path | None = None) -> None:
        self.folder = folder
        self._system = os.geteuid() == 0
        self._scope = "--system" if self._system else "--user"
        usual = Path("/etc/systemd/system") if self._system else Path.home() / ".config/systemd/user"
        self._unit_folder = unit_folder or usual

    def unit(self, name: str) -> str:
        """The unit's name includes a digest of the folder, because one host may serve several clusters."""
        return f"muster-{name}-{hashlib.sha256(bytes(self.folder)).hexdigest()[:8]}.service"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob(f"*{_RECORD_SUFFIX}"))

    def program(self, name: str) -> Program | None:
        try:
            record = json.loads(self._record(name).read_text())
        except (FileNotFoundError, ValueError):
            return None
        return Program(**record["program"]) if record.get("version") == _RECORD_VERSION else None

    def pid(self, name: str) -> int | None:
        return int(self._systemctl("show", "--property=MainPID", "--value", self.unit(name)) or 0) or None

    def start(self, name: str, program: Program) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._unit_folder.mkdir(parents=True, exist_ok=True)
        write_private(self._record(name), json.dumps({"version": _RECORD_VERSION, "program": asdict(program)}))
        write_private(self._unit_folder / self.unit(name), unit_text(name, program, self.folder, system=self._system))
        self._systemctl("daemon-reload")
        self._systemctl("enable", self.unit(name))
        self._systemctl("restart", self.unit(name))

    def stop(self, name: str) -> None:
        self._systemctl("stop", self.unit(name))

    def remove(self, name: str) -> None:
        if (path := self._unit_folder / self.unit(name)).exists():
            self._systemctl("disable", "--now", self.unit(name))
            path.unlink()
            self._systemctl("daemon-reload")
        self._record(name).unlink(missing_ok=True)

    def log_end(self, name: str) -> str:
        return _run("journalctl", self._scope, f"--unit={self.unit(name)}", "--lines=20", "--output=cat").stdout.strip()

    def require_running(self, name: str) -> None:
        if not self.pid(name):
            raise ProcessError(f"{name} has stopped. Its log ends:\n{self.log_end(name)}")

    def _record(self, name: str) -> Path:
        return self.folder / f"{name}{_RECORD_SUFFIX}"

    def _systemctl(self, *arguments: str) -> str:
        done = _run("systemctl", self._scope, *arguments)
        if done.returncode:
            raise ProcessError(f"systemctl {' '.join(arguments)} failed: {done.stderr.strip()}")
        return done.stdout.strip()


def _run(*argv: str) -> subprocess.CompletedProcess[str]:
    # `become` leaves this unset, and a user's manager is found by it.
    environment = {"XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}"} | dict(os.environ)
    return subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
