"""Private. Gives Muster's services on a host their credentials, and starts, restarts or stops them."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, TypedDict

from .._kube.client import Client
from .._kube.connect import resolve
from .._kube.polling import polls_for
from .._kube.transport import proxy_for
from .._rules.errors import InvalidError, MusterError
from .._rules.install.objects import secret_data
from .._rules.kube.kubeconfig import token_kubeconfig
from .._rules.kube.objects import dig
from .._rules.kube.resources import SECRETS
from .._rules.names import VERSION
from .._tasks.runner import Module
from . import services as host
from .processes import ProcessError, Processes, Program, write_private
from .systemd import Units, has_systemd

_AUTHORITY = re.compile(r'"certificate-authority-data": "[^"]*"')


class ServiceOptions(TypedDict):
    name: str
    account: str | None
    arguments: list[str]
    health_port: int


class HostOptions(TypedDict):
    dir: str
    python: str | None
    variables: dict[str, object]
    namespace: str
    address: str
    supervisor: str
    mounts: list[str]
    sources: dict[str, str]
    wait_timeout: int
    services: list[ServiceOptions]


class HostResult(TypedDict):
    changed: bool
    diff: dict[str, dict[str, object]]
    started: list[str]
    stopped: list[str]


def manage_services(module: Module[Any], client: Client) -> HostResult:
    try:
        return _converge(module, client)
    except (ProcessError, OSError) as error:
        raise MusterError(str(error)) from None


def _converge(module: Module[Any], client: Client) -> HostResult:
    params: HostOptions = module.params
    folder = Path(params["dir"]).absolute()
    _require_private(folder)
    processes, former = _supervisors(params["supervisor"], folder)
    files = _read_files(module, client, folder)
    stale = {path: text for path, text in files.items() if not path.exists() or path.read_text() != text}
    unused = {*folder.glob("muster-*.kubeconfig"), *folder.glob("secrets/*/*")} - set(files)
    wanted = [_describe(params, each, folder, files) for each in params["services"]]
    before = _summary({name: processes.program(name) for name in processes.names() if processes.pid(name)})
    steps, moving = host.plan(processes, wanted), former.names()
    if starting := steps.restart + steps.start:
        host.require_installed(starting[0].program)
    if not client.dry_run:
        _write_files(folder, stale)
        for name in moving:
            former.remove(name)
        host.apply(processes, steps, params["wait_timeout"])
        for path in unused:
            path.unlink()
        for service in wanted:
            host.wait_ready(processes, service, params["wait_timeout"])
    return {
        "changed": steps.changed or bool(stale or unused or moving),
        "started": [service.name for service in starting],
        "stopped": steps.remove,
        "diff": {"before": before, "after": _summary({service.name: service.program for service in wanted})},
    }


def _read_token(module: Module[Any], client: Client, account: str) -> str:
    namespace, name = module.params["namespace"], f"{account}-token"
    for _poll in polls_for(module.params["wait_timeout"], growth=1):
        if encoded := dig(client.get(SECRETS, namespace, name), "data", "token"):
            token = base64.b64decode(encoded).decode()
            module.keep_secret(token)
            return token
        if client.dry_run:
            return ""
    raise MusterError(f"Secret {namespace}/{name} got no token. Check that kube-controller-manager is running.")


def _read_files(module: Module[Any], client: Client, folder: Path) -> dict[Path, str]:
    """Returns the credentials that the services need, by the path of the file that is to hold each."""
    cluster = resolve(module.params)
    # A proxy from the task's environment is left out, because the services have an environment of their own.
    proxy = cluster.proxy and proxy_for(cluster, module.params.get("no_proxy"))
    files = {
        folder / f"{account}.kubeconfig": token_kubeconfig(
            account,
            cluster.host,
            cluster.ca_cert,
            _read_token(module, client, account),
            verify=cluster.verify,
            server_name=cluster.server_name,
            proxy=proxy,
        )
        for account in {service["account"] for service in module.params["services"]} - {None}
    }
    for name in module.params["mounts"] if module.params["services"] else ():
        source = module.params["sources"].get(name, name)
        for entry, content in secret_data(client.get(SECRETS, module.params["namespace"], source)).items():
            if entry.endswith((".crt", ".pem", ".key")):
                files[folder / "secrets" / name / Path(entry).name] = content.decode(errors="ignore")
    return files


def _write_files(folder: Path, files: dict[Path, str]) -> None:
    for path, text in files.items():
        for parent in reversed(path.relative_to(folder).parents):
            (folder / parent).mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(path, text)


def _describe(params: HostOptions, service: ServiceOptions, folder: Path, files: dict[Path, str]) -> host.Service:
    """A new token restarts the service. A new certificate or authority does not, because the service reloads it."""
    kubeconfig = folder / f"{service['account']}.kubeconfig"
    argv = [params["python"] or sys.executable, "-P", "-m", "muster", *service["arguments"]]
    argv += ["--kubeconfig", str(kubeconfig)] if service["account"] else []
    argv += ["--address", params["address"], "--health-port", str(service["health_port"])]
    environment = {name: str(value) for name, value in params["variables"].items()}
    inputs = hashlib.sha256(f"{VERSION}\n{_AUTHORITY.sub('', files.get(kubeconfig, ''))}".encode()).hexdigest()[:16]
    return host.Service(service["name"], Program(argv, environment, inputs), params["address"], service["health_port"])


def _supervisors(choice: str, folder: Path) -> tuple[host.Supervisor, host.Supervisor]:
    """Returns the supervisor to use, and then the other one, which may still run services from an earlier run."""
    if choice != "none" and has_systemd():
        return Units(folder), Processes(folder)
    if choice == "systemd":
        problem = "systemd does not run here, or not for this user; use become, or `loginctl enable-linger`"
        raise InvalidError("control_plane_host_supervisor", problem)
    return Processes(folder), Units(folder)


def _summary(programs: dict[str, Program | None]) -> dict[str, object]:
    """Describes the programs for a diff. The values of environment variables may be secret, so they are left out."""
    return {
        name: {"command": shlex.join(program.argv), "variables": sorted(program.environment), "inputs": program.inputs}
        for name, program in programs.items()
        if program
    }


def _require_private(folder: Path) -> None:
    """Whoever can write there chooses which processes we stop and which cluster the services trust."""
    if folder.exists() and (folder.stat().st_uid != os.geteuid() or folder.stat().st_mode & 0o022):
        raise InvalidError("control_plane_host_dir", f"{folder} must belong to this user and be writable by no other")
