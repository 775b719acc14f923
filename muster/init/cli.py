"""`muster init DIR`."""

import os
import shlex
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Option

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from muster.init.files import repository
from muster.init.manifest import read_manifest
from muster.service.flags import run_command

_EXIT_BAD_INPUT = 2


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="It may exist, but must not have any of the files.")],
    source: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Start from this manifest, which must hold a Fleet.")
    ] = None,
) -> None:
    """Write a fleet, a playbook that deploys it, a Molecule scenario, a load test and a CI workflow."""
    notes: list[str] = []
    try:
        files = repository(read_manifest(source, notes.append), notes.append)
        _write(folder, files)
    except InvalidError as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(f"cannot write {error.filename}: {error.strerror}")
    for name in files:
        print(printable(f"Wrote {folder / name}"))
    for note in notes:
        print(printable(f"Note: {note}"))
    print(printable(f"Now run: cd {shlex.quote(str(folder))} && molecule test"))


def _write(folder: Path, files: dict[str, bytes]) -> None:
    """Write all of the files or none."""
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        _refuse(f"{folder} already has {', '.join(taken)}. Nothing was written: move those away, or name a new folder.")
    with ExitStack() as undo:
        for name, content in files.items():
            path = folder / name
            for parent in reversed([each for each in path.parents if not each.exists()]):
                parent.mkdir(exist_ok=True)
                undo.callback(_remove_if_empty, parent)
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(content)
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _refuse(problem: str) -> NoReturn:
    print(printable(f"muster init: {problem}"), file=sys.stderr)
    sys.exit(_EXIT_BAD_INPUT)


def main(arguments: list[str]) -> None:
    run_command("init", init, arguments)
