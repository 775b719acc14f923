"""Private. Muster's services on a host: which must start, restart or stop, and doing that in a safe order."""

from __future__ import annotations

import http.client
import subprocess
from contextlib import closing
from dataclasses import dataclass, replace

from .._connection.listening import EVERY_ADDRESS, LOOPBACK_ADDRESSES, listening_sockets
from .._kube.polling import polls_for
from .processes import ProcessError, Processes, Program
from .systemd import Units

Supervisor = Processes | Units


@dataclass(frozen=True)
class Service:
    name: str
    program: Program
    address: str
    health_port: int


@dataclass(frozen=True)
class Plan:
    remove: list[str]
    start: list[Service]
    restart: list[Service]

    @property
    def changed(self) -> bool:
        return bool(self.remove or self.start or self.restart)


def plan(processes: Supervisor, wanted: list[Service]) -> Plan:
    running = [service for service in wanted if processes.pid(service.name)]
    return Plan(
        remove=sorted(set(processes.names()) - {service.name for service in wanted}),
        start=[service for service in wanted if service not in running],
        restart=[service for service in running if processes.program(service.name) != service.program],
    )


def require_installed(program: Program) -> None:
    """Checks that the program's Python can run Muster, before a running service is stopped for it."""
    python = program.argv[0]
    try:
        done = subprocess.run(
            [python, "-P", "-m", "muster", "--version"],
            env=program.environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
    except OSError as error:
        cause = str(error.strerror)
    else:
        if not done.returncode:
            return
        cause = done.stderr.strip().rpartition("\n")[2]
    raise ProcessError(
        f"{python} cannot run Muster ({cause}). Install muster-agones, or set control_plane_host_python."
    )


def apply(processes: Supervisor, steps: Plan, timeout: float) -> None:
    for name in steps.remove:
        processes.remove(name)
    # Services restart one at a time, so that the other replicas keep serving and a bad setting stops only one.
    earlier: list[Service] = []
    try:
        for service in steps.restart:
            if program := processes.program(service.name):
                address, port = (program.argv[program.argv.index(flag) + 1] for flag in ("--address", "--health-port"))
                earlier.insert(0, replace(service, program=program, address=address, health_port=int(port)))
            _restart(processes, service, timeout)
    except ProcessError as error:
        try:
            for service in earlier:
                _restart(processes, service, timeout)
        except ProcessError as second:
            raise ProcessError(f"{error}\nThe release was rolled back, and that did not help. {second}") from None
        raise ProcessError(f"{error}\nThe services were rolled back to their last healthy release.") from None
    for service in steps.start:
        _start(processes, service)


def wait_ready(processes: Supervisor, service: Service, timeout: float) -> None:
    for _poll in polls_for(timeout, growth=1):
        if answers(service.address, service.health_port):
            return
        processes.require_running(service.name)
    log = processes.log_end(service.name)
    raise ProcessError(f"{service.name} is not ready after {timeout:g} s. Its log ends:\n{log}")


def answers(address: str, health_port: int) -> bool:
    if address in EVERY_ADDRESS:
        return any(answers(each, health_port) for each in LOOPBACK_ADDRESSES)
    with closing(http.client.HTTPConnection(address, health_port, timeout=2)) as connection:
        try:
            connection.request("GET", "/ready")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


def _restart(processes: Supervisor, service: Service, timeout: float) -> None:
    processes.stop(service.name)
    _start(processes, service)
    wait_ready(processes, service, timeout)


def _start(processes: Supervisor, service: Service) -> None:
    # Whatever else held the port would answer our readiness probe.
    try:
        for bound in listening_sockets(service.address, service.health_port):
            bound.close()
    except OSError as error:
        raise ProcessError(
            f"{service.name} cannot listen on {service.address} port {service.health_port}: {error.strerror}. "
            "Choose another health_port or address."
        ) from None
    processes.start(service.name, service.program)
