"""The cluster that MUSTER_SANDBOX stands for: a sandbox, or an existing cluster that a Molecule scenario has named."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from muster.sandbox.flag_values import value_of
from muster.sandbox.state import Folder

VARIABLE = "MUSTER_SANDBOX"


@dataclass(frozen=True)
class Site:
    kubeconfig: Path
    allocator_urls: Sequence[str] = ()
    context: str | None = None
    sandbox: Folder | None = None


def site_in(folder: Folder) -> Site | None:
    """None unless the folder has a running sandbox, or stands for an existing cluster."""
    if state := folder.load():
        urls = state.allocator_urls or _installed_later(folder)
        return Site(folder.kubeconfig, urls, sandbox=folder) if state.ready and state.supervised else None
    if folder.existing_cluster.is_file():
        return Site(folder.kubeconfig, json.loads(folder.existing_cluster.read_text())["allocator_urls"])
    return None


def default_to_site() -> None:
    """Fill in the variables that name a cluster and its allocator, unless they name another."""
    if not (path := os.environ.get(VARIABLE)) or not (site := site_in(Folder(Path(path)))):
        return
    named = filter(None, map(os.environ.get, ("KUBECONFIG", "K8S_AUTH_KUBECONFIG")))
    if all(Path(each).resolve() == site.kubeconfig for each in named):
        os.environ["KUBECONFIG"] = str(site.kubeconfig)
        if site.allocator_urls and not os.environ.get("MUSTER_ALLOCATOR_URL"):
            os.environ["MUSTER_ALLOCATOR_URL"] = ",".join(site.allocator_urls)


def _installed_later(folder: Folder) -> list[str]:
    """The allocators that a playbook has started in a sandbox that began without any."""
    programs = (folder.services.program(name) for name in folder.services.names() if name.startswith("allocator"))
    return [
        f"http://{host_and_port(value_of(each, '--address'), int(value_of(each, '--http-port')))}"
        for each in programs
        if each and "--disable-tls" in each.argv
    ]
