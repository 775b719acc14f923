"""Decides which cluster a pytest run uses. KUBECONFIG and ~/.kube/config never choose one."""

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from muster.sandbox.errors import SandboxError
from muster.sandbox.sites import VARIABLE, Site, site_in
from muster.sandbox.state import Folder
from muster.testing import own_sandbox
from muster.testing.turns import Turn


@dataclass(frozen=True)
class Wishes:
    kubeconfig: Path | None
    context: str | None
    allocator_url: str | None
    sandbox_options: str
    working_folder: Path


def choose(wishes: Wishes, home: Path, owner: int) -> Site:
    """`home` is a folder that all of the run's workers know, and `owner` is the run's main process."""
    if wishes.kubeconfig:
        site = Site(wishes.kubeconfig, context=wishes.context)
    elif path := os.environ.get(VARIABLE):
        site = _running(Folder(Path(path)), f"Start one there, or unset {VARIABLE} to let pytest start its own.")
    else:
        site = _shared_sandbox(wishes, home, owner)
    return replace(site, allocator_urls=[wishes.allocator_url]) if wishes.allocator_url else site


def remove_sandbox(home: Path) -> None:
    own_sandbox.down(Folder(home / "sandbox"))


def _shared_sandbox(wishes: Wishes, home: Path, owner: int) -> Site:
    try:
        flags = shlex.split(wishes.sandbox_options)
    except ValueError as error:
        raise SandboxError(f"the sandbox's options cannot be read: {error}") from None
    home.mkdir(mode=0o700, exist_ok=True)
    folder = Folder(home / "sandbox")
    with Turn(home / "start") as turn:
        turn.take(alone=True)
        if not folder.load():
            own_sandbox.up(folder, flags, owner=owner, working_folder=wishes.working_folder)
    return _running(folder, "It has stopped.")


def _running(folder: Folder, advice: str) -> Site:
    if site := site_in(folder):
        return site
    raise SandboxError(f"no sandbox is running in {folder.path}. {advice}")
