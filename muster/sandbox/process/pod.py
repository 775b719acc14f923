"""One Pod's life: its address, ports and token, and the order in which its containers start and stop."""

import asyncio
import json
import logging
import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._host.processes import write_private
from ansible_collections.muster.agones.plugins.module_utils._rules.kube import shapes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import SERVICE_ACCOUNTS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    ContainerPort,
    Pod,
    PodStatus,
    StoredCondition,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SIDECAR_CONTAINER
from muster.kube import ApiError, Client, NotFoundError, UnavailableError
from muster.sandbox.ports import LOOPBACK, borrowed_port
from muster.sandbox.process.container import Container
from muster.sandbox.process.forwarding import forwarding_tcp, forwarding_udp
from muster.sandbox.process.launch import CannotRunError, Setting, SidecarSetting, launch_of
from muster.sandbox.process.probes import accepts

log = logging.getLogger(__name__)

# The token ends with its Pod, so it is never renewed.
_TOKEN_SECONDS = 365 * 24 * 3600
# A kubelet gives a sidecar this long even when the game has used up the whole grace period.
_LEAST_GRACE_SECONDS = 2
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Machine:
    kubeconfig: Path
    logs: Path
    working_folder: Path
    node_addresses: dict[str, str]
    free_addresses: deque[str]


class PodRun:
    def __init__(self, pod: Pod, client: Client, machine: Machine, changed: Callable[[], None]) -> None:
        self._pod = pod
        self._client = client
        self._machine = machine
        self._changed = changed
        self._node_address = machine.node_addresses[pod["spec"]["nodeName"]]
        self._grace = pod["spec"]["terminationGracePeriodSeconds"]
        self._status: PodStatus = {
            "phase": "Pending",
            "hostIP": self._node_address,
            "startTime": timestamp(time.time()),
        }
        self._inits: list[Container] = []
        self._mains: list[Container] = []
        self._helpers: list[Container] = []
        """The init containers that keep running, as the sidecar does."""
        self._news = asyncio.Event()
        self._deadline: float | None = None
        self._began = time.monotonic()
        self._limit: asyncio.TimerHandle | None = None

    def status(self, conditions: list[StoredCondition]) -> PodStatus:
        ready = bool(self._mains) and all(each.is_ready for each in (*self._helpers, *self._mains))
        wanted: StoredCondition = {"type": "Ready", "status": str(ready)}
        if not any(wanted.items() <= each.items() for each in conditions):
            conditions = [each for each in conditions if each["type"] != "Ready"]
            conditions.append(wanted | {"lastTransitionTime": timestamp(time.time())})
        status = self._status | {"conditions": conditions}
        if self._inits:
            status["initContainerStatuses"] = [each.status for each in self._inits]
        if self._mains:
            status["containerStatuses"] = [each.status for each in self._mains]
        endings = {each.name: dig(each.status, "state", "terminated", "message") for each in self._inits + self._mains}
        if causes := [f"container {name}: {message}" for name, message in endings.items() if message]:
            status.setdefault("message", causes[0])
        return status

    def stop(self, grace: float) -> None:
        deadline = time.monotonic() + grace
        self._deadline = min(self._deadline or deadline, deadline)
        for container in self._mains:
            container.stop(grace)
        self._news.set()

    def limit(self, seconds: int | None) -> None:
        """Apply activeDeadlineSeconds, which may be set or lowered while the Pod runs."""
        if seconds:
            if self._limit:
                self._limit.cancel()
            self._limit = asyncio.get_running_loop().call_later(self._began + seconds - time.monotonic(), self._expire)

    def _expire(self) -> None:
        if self._status["phase"] in ("Pending", "Running"):
            self._status |= {"reason": "DeadlineExceeded", "message": "it ran for longer than activeDeadlineSeconds"}
            self.stop(self._grace)

    async def run(self) -> None:
        failure = ""
        try:
            async with AsyncExitStack() as stack:
                await self._run_containers(await self._prepare(stack))
        except (CannotRunError, ApiError) as error:
            failure = str(error)
        except Exception as error:  # One odd Pod must not end the others.
            log.exception("Pod %s/%s failed", *key_of(self._pod))
            failure = f"its node could not run it: {error!r}"
        succeeded = not failure and "reason" not in self._status and all(each.exit_code == 0 for each in self._mains)
        self._status["phase"] = "Succeeded" if succeeded else "Failed"
        if failure:
            self._status["message"] = failure
        self._changed()

    async def _prepare(self, stack: AsyncExitStack) -> Setting:
        spec = self._pod["spec"]
        specs = [*spec.get("initContainers", ()), *spec["containers"]]
        address = await self._open_ports([port for each in specs for port in each.get("ports", ())], stack)
        self._status |= {"podIP": address, "podIPs": [{"ip": address}]}
        sidecar = None
        if any(each["name"] == SIDECAR_CONTAINER for each in specs):
            grpc, http, health = (stack.enter_context(borrowed_port()) for _ in range(3))
            sidecar = SidecarSetting(grpc, http, health, await self._write_kubeconfig(stack))
        setting = Setting(self._pod, address, self._node_address, self._machine.working_folder, os.environ, sidecar)

        def container(each: shapes.Container, restart: str) -> Container:
            file = self._machine.logs / f"{'_'.join(key_of(self._pod))}_{each['name']}.log"
            return Container(each, launch_of(each, setting), file, restart, self._grace, self._on_change)

        for each in spec.get("initContainers", ()):
            is_helper = each.get("restartPolicy") == "Always"
            once = "Never" if spec["restartPolicy"] == "Never" else "OnFailure"
            self._inits.append(container(each, "Always" if is_helper else once))
            self._helpers += self._inits[-1:] * is_helper
        self._mains = [container(each, spec["restartPolicy"]) for each in spec["containers"]]
        return setting

    async def _open_ports(self, ports: list[ContainerPort], stack: AsyncExitStack) -> str:
        """Forward the Pod's host ports, and return its address."""
        published = [port for port in ports if port.get("hostPort")]
        # A game that uses its host ports directly may listen on every address, so no forwarder may hold those ports.
        if ports and all(port.get("hostPort") == port["containerPort"] for port in ports):
            return self._node_address
        if not self._machine.free_addresses:
            raise CannotRunError("process nodes have no address left for another Pod; run fewer")
        address = self._machine.free_addresses.popleft()
        stack.callback(self._machine.free_addresses.append, address)
        for port in published:
            outside, inside = (self._node_address, port["hostPort"]), (address, port["containerPort"])
            try:
                if port["protocol"] == "UDP":
                    stack.enter_context(forwarding_udp(outside, inside))
                else:
                    await stack.enter_async_context(forwarding_tcp(outside, inside))
            except OSError as error:
                raise CannotRunError(f"cannot open host port {port['hostPort']}: {error.strerror}") from None
        return address

    async def _write_kubeconfig(self, stack: AsyncExitStack) -> Path:
        namespace, name = key_of(self._pod)
        uid, account = self._pod["metadata"]["uid"], self._pod["spec"].get("serviceAccountName") or "default"
        bound = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}
        request = {"spec": {"boundObjectRef": bound, "expirationSeconds": _TOKEN_SECONDS}}
        while True:
            try:
                reply = await self._client.request("POST", SERVICE_ACCOUNTS.path(namespace, account, "token"), request)
                break
            except NotFoundError as error:
                advice = f"add {namespace} to control_plane_game_namespaces"
                raise CannotRunError(f"its sidecar has no token: {error}; {advice}") from None
            except UnavailableError:
                await asyncio.sleep(1)
        document = json.loads(self._machine.kubeconfig.read_text())
        document["users"][0]["user"] = {"token": reply["status"]["token"]}
        path = self._machine.kubeconfig.with_name(f"pod-{uid}.kubeconfig")
        write_private(path, json.dumps(document))
        stack.callback(path.unlink, missing_ok=True)
        return path

    async def _run_containers(self, setting: Setting) -> None:
        async with asyncio.TaskGroup() as tasks:
            runs = {}
            for container in self._inits:
                runs[container] = tasks.create_task(container.run())
                if not await self._initialized(container, setting):
                    break
            else:
                if self._deadline is None:
                    self._status["phase"] = "Running"
                    await asyncio.wait([tasks.create_task(container.run()) for container in self._mains])
            deadline = self._deadline or time.monotonic() + self._grace
            for container in reversed(runs):
                container.stop(max(deadline - time.monotonic(), _LEAST_GRACE_SECONDS))
                await runs[container]

    async def _initialized(self, container: Container, setting: Setting) -> bool:
        """Wait for an init container, and return whether the next container may start."""
        while self._deadline is None and not container.is_done:
            self._news.clear()
            # Unlike a kubelet, we wait for the SDK's ports, because many sidecars start slowly on a few shared cores.
            sdk = setting.sidecar if container.name == SIDECAR_CONTAINER else None
            is_up = container in self._helpers and container.is_started
            if is_up and (sdk is None or await accepts(LOOPBACK, sdk.http_port)):
                return self._deadline is None
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _POLL_SECONDS if sdk else None)
        return self._deadline is None and container.exit_code == 0

    def _on_change(self) -> None:
        self._news.set()
        self._changed()
