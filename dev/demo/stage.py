"""Runs a tour's steps and commands, and shows their progress."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS

ROOT = Path(__file__).parents[2]

_REFRESH_SECONDS = 0.25
# Without a terminal each update is a line of its own.
_LOG_SECONDS = 3
_BAR_WIDTH = 30

console = Console(highlight=False, markup=False, soft_wrap=True)


class DemoError(Exception):
    pass


class Command:
    """A program running in the background, with its output kept."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process = process
        self._log = log

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def require_success(self) -> None:
        if code := self.process.wait():
            raise DemoError(f"The command ended with code {code}:\n{self.output}")


@contextmanager
def start(*argv: str) -> Iterator[Command]:
    console.print(f"  $ {shlex.join(argv)}", style="cyan")
    # The user's own Ansible settings could name other hosts.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "LOCUST_"))}
    environment |= {"ANSIBLE_CONFIG": str(ROOT / "dev/demo/ansible.cfg"), "LC_ALL": "C.UTF-8"}
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(argv, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            yield Command(process, Path(log.name))
        finally:
            process.kill()


def follow(command: Command, fleet: str, size: int) -> None:
    """Show the fleet's servers until `command` ends."""
    client, logged = Client({}), time.monotonic()
    with console.status("") as status:
        while command.process.poll() is None:
            line = _fleet_line(client, fleet, size)
            status.update(line)
            if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
                console.print(" ", line)
                logged = time.monotonic()
            time.sleep(_REFRESH_SECONDS)
    command.require_success()
    console.print(" ", _fleet_line(client, fleet, size))


def _fleet_line(client: Client, fleet: str, size: int) -> Text:
    status = dig(client.get(FLEETS, client.default_namespace, fleet), "status") or {}
    allocated, ready = status.get("allocatedReplicas", 0), status.get("readyReplicas", 0)
    busy, live = (min(round(_BAR_WIDTH * count / size), _BAR_WIDTH) for count in (allocated, allocated + ready))
    bar = [("#" * busy, "magenta"), ("=" * (live - busy), "green"), ("." * (_BAR_WIDTH - live), "dim")]
    return Text.assemble("[", *bar, f"] {allocated:>3} Allocated, {ready:>3} Ready")


def show_playbook(*arguments: str) -> list[str]:
    """Run a playbook, and show each task's name, result and message. Returns the messages."""
    messages = []
    with start("ansible-playbook", *arguments) as playbook, console.status(""):
        playbook.require_success()
        task = ""
        for line in playbook.output.splitlines():
            if line.startswith("TASK ["):
                task = line[len("TASK [") : line.rindex("]")]
            elif line.startswith(("ok:", "changed:")):
                console.print(f"  {line.partition(':')[0]:<9}{task}")
            elif line.strip().startswith("msg:"):
                messages.append(line.strip().removeprefix("msg: "))
                console.print(f"{'':<11}{messages[-1]}", style="bold")
    return messages


def perform(steps: Sequence[Callable[[], None]]) -> None:
    """A step's docstring is its heading."""
    if "MUSTER_SANDBOX" not in os.environ:
        sys.exit("The demo runs only in a sandbox: use `make demo`.")
    began = time.monotonic()
    try:
        for number, step in enumerate(steps, 1):
            console.print(f"\n[{number}/{len(steps)}] {step.__doc__}", style="bold")
            step()
    except (DemoError, MusterError) as error:
        sys.exit(f"\nThe demo failed. {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    console.print(f"\nAll steps passed in {time.monotonic() - began:.0f} s. Removing the sandbox.", style="bold green")
