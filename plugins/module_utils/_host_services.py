"""Private. Muster's services as processes on a host: what differs from the wanted set, and making it so."""

from __future__ import annotations

import http.client
import socket
import time
from contextlib import closing
from dataclasses import dataclass

from ._processes import ProcessError, Processes, Program, tail

_POLL_SECONDS = 0.1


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


def plan(processes: Processes, wanted: list[Service]) -> Plan:
    running = [service for service in wanted if processes.pid(service.name)]
    return Plan(
        remove=sorted(set(processes.names()) - {service.name for service in wanted}),
        start=[service for service in wanted if service not in running],
        restart=[service for service in running if processes.program(service.name) != service.program],
    )


def apply(processes: Processes, steps: Plan, timeout: float) -> None:
    for name in steps.remove:
        processes.remove(name)
    # One at a time, so that the other replicas keep serving and a bad setting stops only one.
    for service in steps.restart:
        processes.stop(service.name)
        _start(processes, service)
        wait_ready(processes, service, timeout)
    for service in steps.start:
        _start(processes, service)


def wait_ready(processes: Processes, service: Service, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while not answers(service.address, service.health_port):
        processes.require_running(service.name)
        if time.monotonic() > deadline:
            log = tail(processes.log(service.name))
            raise ProcessError(f"{service.name} is not ready after {timeout:g} s. Its log ends:\n{log}")
        time.sleep(_POLL_SECONDS)


def answers(address: str, health_port: int) -> bool:
    with closing(http.client.HTTPConnection(address, health_port, timeout=2)) as connection:
        try:
            connection.request("GET", "/ready")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


def _start(processes: Processes, service: Service) -> None:
    # Whatever else held the port would answer our readiness probe.
    family = socket.AF_INET6 if ":" in service.address else socket.AF_INET
    try:
        socket.create_server((service.address, service.health_port), family=family).close()
    except OSError as error:
        raise ProcessError(
            f"{service.name} cannot listen on {service.address} port {service.health_port}: {error.strerror}. "
            "Choose another health_port or address."
        ) from None
    processes.start(service.name, service.program)
