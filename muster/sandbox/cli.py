"""The `muster sandbox` command."""

import importlib.util
import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ansible_collections.muster.agones.plugins.module_utils._host.processes import ProcessError, end
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from muster.sandbox.errors import FAILED, SandboxError, report
from muster.sandbox.faults.cli import fault
from muster.sandbox.flags import Dir, Flags, folder_at, require_program, with_flags
from muster.sandbox.kubelet.nodes import RealNodes
from muster.sandbox.startup import NodeKind, Options
from muster.sandbox.state import Folder

_DOWN_SECONDS = 30

app = typer.Typer(
    help="Run a real Kubernetes control plane on this machine, with Muster installed.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command(context_settings={"allow_interspersed_args": False})
@with_flags
def run(command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")], *, flags: Flags) -> None:
    """Run COMMAND against a new sandbox, remove the sandbox, and exit with COMMAND's code."""
    require_program(command[0])
    options, logs = _prepare(flags)
    raise typer.Exit(_launch(Folder(Path(tempfile.mkdtemp(prefix="muster-sandbox-"))), options, command, logs))


@app.command()
@with_flags
def up(
    path: Dir = None,
    owner: Annotated[int | None, typer.Option(metavar="PID", help="Remove it when this process ends.")] = None,
    *,
    flags: Flags,
) -> None:
    """Start a sandbox that stays until `down`, and print the shell commands that select it."""
    if flags.nodes == NodeKind.KUBELET:
        raise SandboxError("--nodes kubelet: only a command inside its network can reach it. Use `run ... -- bash`.")
    options, logs = _prepare(flags)
    try:
        owners_end = None if owner is None else os.pidfd_open(owner)
    except (OSError, OverflowError):
        raise typer.BadParameter(f"no process has the id {owner}.", param_hint="--owner") from None
    folder = folder_at(path)
    if folder.load():
        raise SandboxError(f"{folder.path} already holds a sandbox: run `muster sandbox down`, or give another --dir.")
    folder.path.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.path.mkdir(mode=0o700)
    except FileExistsError:
        raise SandboxError(f"--dir: {folder.path} exists. Name a new folder, because `down` deletes it.") from None
    if code := _launch(folder, options, None, logs, owners_end):
        raise typer.Exit(code)
    state = folder.require()
    for name in sorted(os.environ.keys() - folder.environment(state, os.environ).keys()):
        print(f"unset {shlex.quote(name)}")
    for name, value in folder.variables(state).items():
        print(f"export {name}={shlex.quote(value)}")


@app.command()
def status(path: Dir = None) -> None:
    """Show a sandbox and its processes. Exits with 1 unless all of it is running."""
    folder = folder_at(path)
    state = folder.load()
    if state is None:
        print(printable(f"No sandbox in {folder.path}"))
        raise typer.Exit(1)
    pids = {"supervisor": state.supervisor_pid if state.supervised else None}
    for processes in (folder.cluster, folder.services):
        pids |= {name: processes.pid(name) for name in processes.names()}
    condition = "degraded" if not all(pids.values()) else "ready" if state.ready else "starting"
    rows = {"state": condition, "API server": state.server, "node count": f"{state.node_count} {state.nodes}"}
    rows |= {"Kubernetes": state.kubernetes_version} if state.kubernetes_version else {}
    rows |= folder.variables(state) | {name: f"pid {pid}" if pid else "stopped" for name, pid in pids.items()}
    for name, value in rows.items():
        print(printable(f"{name:<25}{value}"))
    raise typer.Exit(0 if condition == "ready" else 1)


@app.command()
def down(path: Dir = None) -> None:
    """Stop a sandbox and delete its folder."""
    folder = folder_at(path)
    state = folder.load()
    if state is None:
        print(printable(f"No sandbox in {folder.path}"))
        return
    end(state.supervisor_pid, state.supervisor_identity, _DOWN_SECONDS)
    # Processes and files are left only if the supervisor was killed earlier.
    folder.kill_recorded()
    folder.remove()
    print(printable(f"Removed the sandbox in {folder.path}"))


@app.command()
def load(archives: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)], path: Dir = None) -> None:
    """Import OCI or Docker image archives into every node of a sandbox with --nodes kubelet."""
    folder = folder_at(path)
    state = folder.load()
    if state is None or state.nodes != NodeKind.KUBELET:
        raise SandboxError(f"{folder.path} holds no real nodes: use `load` under `muster sandbox run --nodes kubelet`.")
    for archive in archives:
        RealNodes(folder, state.node_count).load(archive)


app.command()(fault)


def _prepare(flags: Flags) -> tuple[Options, Path | None]:
    """Check the platform, the packages and the flags, and make the folder for logs, before anything is started."""
    if sys.platform != "linux":
        raise SandboxError("it runs on Linux only.")
    if not all(map(importlib.util.find_spec, ("ansible", "kubernetes", "psutil", "rattler"))):
        raise SandboxError("it needs more packages: pip install 'muster-agones[sandbox]'")
    options = flags.checked()
    if flags.logs:
        flags.logs.mkdir(parents=True, exist_ok=True)
    return options, flags.logs and flags.logs.absolute()


def _launch(
    folder: Folder, options: Options, command: list[str] | None, logs: Path | None, owners_end: int | None = None
) -> int:
    from muster.sandbox.supervisor import launch  # This needs the packages that _prepare checks for.

    return launch(folder, options, command, logs, owners_end)


def main(argv: list[str]) -> None:
    try:
        app(argv, prog_name="muster sandbox")
    except (SandboxError, ProcessError, OSError) as error:
        report(error)
        sys.exit(FAILED)
