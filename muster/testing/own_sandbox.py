"""Starts and removes a sandbox on behalf of pytest or Molecule."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from muster.sandbox.errors import SandboxError
from muster.sandbox.state import Folder


def up(folder: Folder, flags: Sequence[str], *, owner: int | None, working_folder: Path) -> None:
    """With an `owner`, the sandbox goes when that process does, however it ends."""
    _run("up", *flags, f"--dir={folder.path}", *([f"--owner={owner}"] if owner else ()), cwd=working_folder)


def down(folder: Folder) -> None:
    _run("down", f"--dir={folder.path}")


def _run(*arguments: str, cwd: Path | None = None) -> None:
    argv = [sys.executable, "-P", "-m", "muster", "sandbox", *arguments]
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SandboxError(f"`muster sandbox {arguments[0]}` failed:\n{done.stderr.strip()}")
