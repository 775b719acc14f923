"""Private. Tries the services' Pods and the API server's way to the allocator, and removes what that took."""

from __future__ import annotations

import errno
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread
from typing import TypedDict

from .._kube.client import Client
from .._kube.polling import polls_for, wait_until_clear
from .._rules.errors import MusterError
from .._rules.install import trial
from .._rules.install.deployments import start_obstacle
from .._rules.install.objects import API_SERVICE_NAME, API_SERVICES, DEPLOYMENTS, PART_LABEL, SERVICES, locate, title
from .._rules.install.rights import rights_problems
from .._rules.kube.api_errors import ApiError, RefusedError
from .._rules.kube.objects import labels_of, name_of
from .._rules.kube.resources import NAMESPACES, PODS
from .._rules.kube.shapes import Object, Unstructured
from .._tasks.results import Result
from .._tasks.runner import Module
from .apply import parse_manifests
from .preflight import refused_rights

# No Pod network has to learn the way to a host, so a longer wait would not help.
_HOST_SECONDS = 15


class TrialOptions(TypedDict):
    namespace: str
    manifests: list[str]
    all_pods: bool
    address: str
    wait_timeout: int


class TrialResult(Result):
    unreachable: str


def run_trial(module: Module[TrialOptions], client: Client) -> TrialResult:
    params = module.params
    changed = bool(remove_trial(client, params["namespace"], params["wait_timeout"]))
    objects = parse_manifests(params["manifests"])
    route = trial.route_of(objects)
    if route and _works_already(client, params["namespace"], route):
        route = None
    if route and trial.holds_port(client.get(DEPLOYMENTS, params["namespace"], trial.ALLOCATOR), route):
        module.warn("The allocator's port was not tried first, as the running allocators hold it on their nodes.")
        route = None
    deployments = [
        each
        for each in objects
        if each["kind"] == DEPLOYMENTS.kind and (params["all_pods"] or (route and name_of(each) == trial.ALLOCATOR))
    ]
    if client.dry_run or not (route or deployments):
        return {"changed": changed, "unreachable": ""}
    if refused := refused_rights(dict(params), trial.RIGHTS):
        module.warn(" ".join(["The allocator's port was not tried first.", *rights_problems(refused)]))
        return {"changed": changed, "unreachable": ""}
    problem = _Trial(module, client, objects).run(deployments, route)
    if problem and (api := _own_api(client)) and trial.is_dead(api, time.time()):
        changed |= client.delete(*locate(api))
        problem += f"\n{title(api)} had long been failing, which blocks the deletion of namespaces. It was removed."
    return {"changed": changed, "unreachable": problem}


def remove_trial(client: Client, namespace: str, seconds: int) -> list[Object]:
    """Also finds what an interrupted run has left."""
    found: list[Object] = [
        each
        for kind in trial.KINDS
        for each in client.list(
            kind, None if kind is trial.WEBHOOKS else namespace, labels=f"{PART_LABEL}={trial.PART}"
        )
    ]
    for obj in found:
        client.delete(*locate(obj))
    if not client.dry_run:
        wait_until_clear(lambda: _still_there(client, found), seconds)
    return found


class _Trial:
    def __init__(self, module: Module[TrialOptions], client: Client, objects: list[Unstructured]) -> None:
        self._module = module
        self._client = client
        self._objects = objects
        self._namespace = module.params["namespace"]
        self._seconds = module.params["wait_timeout"]

    def run(self, deployments: list[Unstructured], route: trial.Route | None) -> str:
        """Returns why the API server cannot use the route, or an empty text."""
        new_namespace = self._create_namespace()
        passed = False
        try:
            has_started = self._start_all([trial.stand_in(each, seconds=3 * self._seconds) for each in deployments])
            problem = self._try_route(route) if route and has_started else ""
            passed = not problem
        finally:
            self._clean_up(None if passed else new_namespace)
        return problem

    def _create_namespace(self) -> Object | None:
        manifest = trial.find(self._objects, NAMESPACES.kind, self._namespace)
        if not manifest or self._client.get(*locate(manifest)):
            return None
        return self._client.create(NAMESPACES, None, manifest)

    def _clean_up(self, namespace: Object | None) -> None:
        # A failure here must not hide what the trial found.
        try:
            remove_trial(self._client, self._namespace, self._seconds)
            if namespace:
                self._client.delete(*locate(namespace), preconditions={"uid": namespace["metadata"]["uid"]})
                # Kubernetes takes a few seconds for this, however short our other waits are.
                wait_until_clear(lambda: _still_there(self._client, [namespace]), max(self._seconds, 60))
        except MusterError as error:
            self._module.warn(f"The trial could not remove all of its objects; the next run does that. {error}")

    def _start_all(self, pods: list[Unstructured]) -> bool:
        try:
            wait_until_clear(lambda: "; ".join(filter(None, map(self._start, pods))), self._seconds)
        except MusterError as error:
            # A policy may refuse a stand-in and admit the real Pods. Only a takeover has too much at stake to go on.
            if self._module.params["all_pods"] or any(self._client.get(*locate(each)) for each in pods):
                raise
            self._module.warn(f"The allocator's port was not tried first, as the cluster refuses the trial. {error}")
            return False
        return True

    def _start(self, manifest: Unstructured) -> str:
        try:
            pod = self._client.get(PODS, self._namespace, name_of(manifest))
            return start_obstacle(pod or self._client.create(PODS, self._namespace, manifest))
        except RefusedError as error:
            # A new namespace refuses Pods until it has its default account, and a quota may have room later.
            return f"{title(manifest)}: {error}"

    def _try_route(self, route: trial.Route) -> str:
        run = secrets.token_hex(8)
        with ExitStack() as stack:
            if route.host:
                stack.enter_context(_answering(self._module.params["address"], route.port))
            try:
                for obj in (*trial.way_to_stand_in(self._objects, route), trial.webhook(self._namespace, route, run)):
                    self._client.create(*locate(obj)[:2], obj)
            except RefusedError as error:
                self._module.warn(
                    f"The allocator's port was not tried first, as the cluster refuses the trial. {error}"
                )
                return ""
            refusal = self._knock(run, min(self._seconds, _HOST_SECONDS) if route.host else self._seconds)
        if not trial.was_called(refusal):
            self._module.warn(f"The allocator's port was not tried first, as no webhook was called. {refusal}")
            return ""
        return "" if trial.was_answered(refusal) else trial.unreachable_problem(route, refusal)

    def _knock(self, run: str, seconds: int) -> str:
        """Returns the API server's most telling refusal. The webhook never admits anything."""
        client = Client(dict(self._module.params) | {"request_retries": 0}, dry_run=True)
        knock, refusal = trial.knock(self._namespace, run), ""
        for _poll in polls_for(seconds, pause=0.05):
            try:
                client.create(*locate(knock)[:2], knock)
            except ApiError as error:
                if trial.was_called(str(error)) or not trial.was_called(refusal):
                    refusal = str(error)
            if trial.was_answered(refusal):
                break
        return refusal


def _own_api(client: Client) -> Unstructured | None:
    api = client.get(API_SERVICES, None, API_SERVICE_NAME)
    return api if api and PART_LABEL in labels_of(api) else None


def _works_already(client: Client, namespace: str, route: trial.Route) -> bool:
    if not trial.is_available(api := _own_api(client)):
        return False
    stored = api, client.get(SERVICES, namespace, route.service), client.get(DEPLOYMENTS, namespace, trial.ALLOCATOR)
    return trial.route_of(list(filter(None, stored))) == route


def _still_there(client: Client, objects: list[Object]) -> str:
    left = ", ".join(title(each) for each in objects if client.get(*locate(each)))
    return f"{left} is still being deleted." if left else ""


@contextmanager
def _answering(address: str, port: int) -> Iterator[None]:
    """Stands in for the allocator on this host, unless that listens already."""
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        both = address == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server((address, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise MusterError(
                f"The allocator cannot listen on {address} port {port}: {error.strerror}. "
                "Choose another api_port or control_plane_host_address."
            ) from None
        yield
        return
    with listener:
        Thread(target=_answer, args=(listener,), daemon=True).start()
        yield
        # This ends the thread's wait for a connection.
        listener.shutdown(socket.SHUT_RDWR)


def _answer(listener: socket.socket) -> None:
    with suppress(OSError):
        while True:
            connection = listener.accept()[0]
            with connection, suppress(OSError):
                connection.settimeout(2)
                connection.recv(65536)
                connection.sendall(b"HTTP/1.0 400 Bad Request\r\n\r\n")
