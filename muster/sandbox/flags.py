"""The command-line options that the commands of `muster sandbox` share."""

import functools
import inspect
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import check_label_key, check_label_value
from muster.downloads import cache_folder
from muster.sandbox import versions
from muster.sandbox.binaries import checked, require_version
from muster.sandbox.errors import SandboxError, report
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.kubelet import host
from muster.sandbox.ports import require_loopback
from muster.sandbox.startup import NodeKind, Options
from muster.sandbox.state import Folder

_MOST_KUBELETS = 8
_NOT_FOUND = 127

Dir = Annotated[
    Path | None,
    typer.Option(
        "--dir", envvar="MUSTER_SANDBOX", help="The sandbox's folder [default: ~/.local/state/muster/sandbox]"
    ),
]


def folder_at(path: Path | None) -> Folder:
    state_home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return Folder(path or state_home / "muster/sandbox")


def require_program(name: str) -> None:
    if not shutil.which(name):
        report(f"COMMAND: {name!r} is not an executable file or on PATH.")
        raise typer.Exit(_NOT_FOUND)


@dataclass(frozen=True, kw_only=True)
class Flags:
    nodes: Annotated[NodeKind, typer.Option(help="What runs the Pods.")] = NodeKind.SIMULATED
    node_count: Annotated[
        int | None, typer.Option(min=1, max=250, help="How many nodes, of 110 Pods each [default: 20, or 2 kubelets]")
    ] = None
    node_labels: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A label for every node. Repeat it for more.")
    ] = None
    kubernetes_version: Annotated[
        str | None,
        typer.Option(
            envvar=versions.VARIABLE,
            metavar="VERSION",
            help=f"{versions.OLDEST} or later, with or without a patch number [default: {versions.NEWEST}]",
        ),
    ] = None
    ip_family: Annotated[IpFamily, typer.Option(help="Which addresses the cluster has.")] = IpFamily.IPV4
    allocators: Annotated[int, typer.Option(min=0, max=16, help="How many allocator replicas.")] = 1
    install: Annotated[bool, typer.Option(help="Whether to install Muster's control plane.")] = True
    extra_vars: Annotated[
        list[str] | None,
        typer.Option("--extra-vars", "-e", help="Variables for the control_plane role, as for ansible-playbook."),
    ] = None
    binaries: Annotated[
        Path | None,
        typer.Option(
            envvar="MUSTER_SANDBOX_BINARIES", help="A folder with etcd and Kubernetes, instead of a download."
        ),
    ] = None
    logs: Annotated[
        Path | None,
        typer.Option(envvar="MUSTER_SANDBOX_LOGS", file_okay=False, help="Copy all logs here when the sandbox ends."),
    ] = None

    def checked(self) -> Options:
        """Fill in the defaults that depend on the kind of node, and refuse what this machine cannot run."""
        if self.nodes == NodeKind.KUBELET:
            count, node_programs = self.node_count or 2, ["kubelet", "kube-proxy"]
            if count > _MOST_KUBELETS:
                raise SandboxError(f"--node-count: give at most {_MOST_KUBELETS} with --nodes kubelet.")
            host.require(Path(tempfile.gettempdir()), self.binaries or cache_folder())
        else:
            count, node_programs = self.node_count or 20, []
            require_loopback(self.ip_family)
        binaries = self.binaries and checked(self.binaries, *node_programs)
        version = versions.NEWEST if self.kubernetes_version is None else self.kubernetes_version
        if binaries and self.kubernetes_version is not None:
            require_version(binaries, version)
        return Options(
            self.nodes,
            count,
            self.allocators,
            self.install,
            self.extra_vars or [],
            binaries,
            version,
            self.ip_family,
            dict(map(_label, self.node_labels or ())),
        )


def _label(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    try:
        if not separator:
            raise InvalidError("", f"write {text!r} as KEY=VALUE")
        check_label_key(key, "the key")
        check_label_value(value, "the value")
    except InvalidError as error:
        raise typer.BadParameter(str(error), param_hint="--node-labels") from None
    return key, value


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of Flags in place of the command's `flags` parameter. Typer has no groups of options."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "flags"]
    shared = inspect.signature(Flags)

    @functools.wraps(command)
    def call(**values: object) -> None:
        command(**{each.name: values.pop(each.name) for each in own}, flags=Flags(**values))  # type: ignore[arg-type]

    call.__signature__ = inspect.Signature([*own, *shared.parameters.values()])  # type: ignore[attr-defined]
    return call
