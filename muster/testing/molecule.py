"""The work of the playbooks molecule_create and molecule_destroy.

Usage: python -m muster.testing.molecule create|destroy, with the playbook's variables as JSON on standard input.
"""

import itertools
import json
import os
import sys
from dataclasses import fields
from pathlib import Path

import psutil

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.schema import did_you_mean
from muster.sandbox.errors import SandboxError
from muster.sandbox.flags import Flags
from muster.sandbox.sites import VARIABLE, site_in
from muster.sandbox.state import Folder
from muster.testing import own_sandbox
from muster.testing.errors import ClusterError, as_cluster_errors
from muster.testing.kubeconfigs import copy_context

_ENVIRONMENT = """Put these lines in molecule.yml, so that no step can reach a cluster of yours by accident:
ansible:
  env:
    MUSTER_SANDBOX: ${MOLECULE_EPHEMERAL_DIRECTORY}/sandbox
    KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/sandbox/kubeconfig"""
_PROJECT_FILE = "molecule-project"
_EXISTING = ("kubeconfig", "context", "allocator_url")
# These of Molecule's commands end with destroy. The others are meant to leave the sandbox up.
_WHOLE_RUNS = ("test", "check")
_STEPS = ("create", "converge", "prepare")


def create(variables: Json) -> Json:
    flags = sandbox_flags(_known(variables, "sandbox_options", [each.name for each in fields(Flags)]))
    existing = _known(variables, "existing_cluster", list(_EXISTING))
    if any(existing.values()) and not existing.get("kubeconfig"):
        raise InvalidError("existing_cluster.kubeconfig", "is required; the one in your environment is never used")
    if not (folder := _folder()) or Path(os.environ.get("KUBECONFIG") or "").resolve() != folder.kubeconfig:
        raise SandboxError(_ENVIRONMENT)
    _refuse_other_project(folder)
    site = site_in(folder)
    _refuse_other_clusters(",".join(site.allocator_urls) if site else "")
    changed = site is None
    if site is None:
        if not _is_ours(folder):
            raise SandboxError(f"no sandbox is running in {folder.path}. {_ENVIRONMENT}")
        destroy(variables)
        project = Path(os.environ["MOLECULE_PROJECT_DIRECTORY"])
        if existing.get("kubeconfig"):
            _stand_in(folder, project / Path(existing["kubeconfig"]).expanduser(), existing)
        else:
            own_sandbox.up(folder, flags, owner=_owner(), working_folder=project)
        (folder.path / _PROJECT_FILE).write_bytes(bytes(project))
        site = site_in(folder)
    return {"changed": changed, "kubeconfig": str(folder.kubeconfig), "allocator_urls": site and site.allocator_urls}


def destroy(_variables: Json) -> Json:
    """It removes only what `create` has made, and changes nothing in an existing cluster."""
    if not (folder := _folder()) or not _is_ours(folder) or not folder.path.exists():
        return {"changed": False}
    _refuse_other_project(folder)
    own_sandbox.down(folder)
    folder.remove()
    return {"changed": True}


def sandbox_flags(options: Json) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "install":
            if not isinstance(value, bool):
                raise InvalidError("sandbox_options.install", "must be true or false")
            flags.append(flag if value else "--no-install")
        elif name == "kubernetes_version" and isinstance(value, float):
            raise InvalidError("sandbox_options.kubernetes_version", "put it in quotes, or YAML reads 1.40 as 1.4")
        elif name == "node_labels" and isinstance(value, dict):
            flags += [
                f"{flag}={key}={json.dumps(text) if isinstance(text, bool) else text}" for key, text in value.items()
            ]
        elif value not in (None, ""):
            values = value if isinstance(value, list) else [value]
            flags += [f"{flag}={json.dumps(each) if isinstance(each, dict) else each}" for each in values]
    return flags


def ends_with_destroy(command_line: list[str]) -> bool:
    words = [part for word in command_line for part in word.split("=")]
    command = next((word for word in words if word in (*_WHOLE_RUNS, *_STEPS)), None)
    return command in _WHOLE_RUNS and ("--destroy", "never") not in itertools.pairwise(words)


def _owner() -> int | None:
    """Molecule skips destroy when it is interrupted, so the sandbox of a whole run watches Molecule's process."""
    for process in psutil.Process().parents():
        words = process.cmdline()
        if "molecule" in (names := [Path(word).name for word in words[:3]]):
            return process.pid if ends_with_destroy(words[names.index("molecule") + 1 :]) else None
    return None


def _known(variables: Json, name: str, keys: list[str]) -> Json:
    value = variables[name] or {}
    if not isinstance(value, dict):
        raise InvalidError(name, f"must be a dictionary, with keys such as {keys[0]}")
    for key in sorted(value.keys() - set(keys)):
        raise InvalidError(f"{name}.{key}", f"is unknown; {did_you_mean(key, keys)}")
    return value


def _folder() -> Folder | None:
    return Folder(Path(path)) if (path := os.environ.get(VARIABLE)) else None


def _is_ours(folder: Folder) -> bool:
    """A sandbox anywhere else is the user's own. A scenario may use it, but must not remove it."""
    ephemeral = os.environ.get("MOLECULE_EPHEMERAL_DIRECTORY")
    return bool(ephemeral) and folder.path == Path(str(ephemeral)).resolve() / "sandbox"


def _refuse_other_project(folder: Folder) -> None:
    """Molecule names its folder after the last part of the project's path, so two checkouts may share one."""
    record = folder.path / _PROJECT_FILE
    if not (_is_ours(folder) and record.exists() and site_in(folder)):
        return
    if (owner := Path(os.fsdecode(record.read_bytes()))) != Path(os.environ["MOLECULE_PROJECT_DIRECTORY"]):
        raise SandboxError(
            f"the project in {owner} is using {folder.path}. Give each checkout its own MOLECULE_EPHEMERAL_DIRECTORY."
        )


def _refuse_other_clusters(allocator_urls: str) -> None:
    own = {"K8S_AUTH_KUBECONFIG": os.environ["KUBECONFIG"], "MUSTER_ALLOCATOR_URL": allocator_urls}
    # KUBERNETES_* variables, which every Pod has, count only if there is no kubeconfig.
    foreign = [
        name
        for name, value in sorted(os.environ.items())
        if name.startswith(("K8S_AUTH_", "MUSTER_ALLOCATOR_URL")) and value not in ("", own.get(name))
    ]
    if foreign:
        raise SandboxError(
            f"{', '.join(foreign)} would lead the scenario to another cluster. "
            f'Unset that, or make it empty under ansible.env in molecule.yml, as in {foreign[0]}: ""'
        )


def _stand_in(folder: Folder, kubeconfig: Path, existing: Json) -> None:
    """Put the existing cluster where the scenario's variables expect a sandbox."""
    folder.path.mkdir(mode=0o700)
    try:
        copy_context(kubeconfig, existing.get("context"), folder.kubeconfig)
        Client({"kubeconfig": str(folder.kubeconfig), "request_retries": 1}).request("GET", "/version")
    except BaseException:
        folder.remove()
        raise
    urls = [url] if (url := existing.get("allocator_url")) else []
    folder.existing_cluster.write_text(json.dumps({"allocator_urls": urls}))


if __name__ == "__main__":
    try:
        with as_cluster_errors():
            print(json.dumps({"create": create, "destroy": destroy}[sys.argv[1]](json.load(sys.stdin))))
    except ClusterError as error:
        sys.exit(str(error))
