"""Failures of a sandbox's own processes.

Names: controller-1, allocator-1, allocator-2, ..., etcd, kube-apiserver, kube-scheduler, kube-controller-manager and
nodes. "controller" and "allocator" mean every replica.
"""

import http.client
import os
import signal
import time
from contextlib import closing
from urllib.parse import urlsplit

from ansible_collections.muster.agones.plugins.module_utils._host.processes import ProcessError
from ansible_collections.muster.agones.plugins.module_utils._host.services import answers
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NAMESPACES
from muster.kube import load_config
from muster.sandbox.flag_values import value_of
from muster.sandbox.ports import LOOPBACK
from muster.sandbox.state import Folder

_START_SECONDS = 90
_POLL_SECONDS = 0.1


class ProcessFaults:
    def __init__(self, sandbox: Folder) -> None:
        self._sandbox = sandbox
        self._owners = {name: group for group in (sandbox.cluster, sandbox.services) for name in group.names()}

    def kill(self, name: str) -> None:
        """Send SIGKILL, and return when the process is gone."""
        self.stop(name, grace_seconds=0)

    def stop(self, name: str, grace_seconds: float = 30) -> None:
        """Send SIGTERM, and return when the process is gone."""
        for each in self._matching(name):
            self._owners[each].stop(each, grace_seconds)

    def pause(self, name: str) -> None:
        self._signal(name, signal.SIGSTOP)

    def resume(self, name: str) -> None:
        self._signal(name, signal.SIGCONT)

    def start(self, name: str) -> None:
        """Start it as it was started before, and wait until it serves."""
        self._start(self._matching(name))

    def log(self, name: str) -> str:
        return "".join(self._owners[each].log(each).read_text() for each in self._matching(name))

    def running(self, name: str) -> dict[str, int]:
        """The process ids, by name."""
        return {each: pid for each in self._matching(name) if (pid := self._owners[each].pid(each))}

    def restore(self) -> None:
        for name in self._owners:
            self.resume(name)
        self._start(list(self._owners))

    def wait_until_serving(self, name: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        for each in self._matching(name):
            while not self._serves(each):
                if time.monotonic() > deadline:
                    log = self._owners[each].log_end(each)
                    raise ProcessError(f"{each} does not serve after {_START_SECONDS} s. Its log ends:\n{log}")
                time.sleep(_POLL_SECONDS)

    def _start(self, names: list[str]) -> None:
        stopped = [name for name in names if not self._owners[name].pid(name)]
        # These start first, because every other process gives up or backs off without them.
        store = [name for name in ("etcd", "kube-apiserver") if name in stopped]
        for batch in (store, [name for name in stopped if name not in store]):
            for name in batch:
                self._owners[name].start(name)
            for name in batch:
                self.wait_until_serving(name)

    def _serves(self, name: str) -> bool:
        group = self._owners[name]
        group.require_running(name)
        if group is self._sandbox.services and (program := group.program(name)):
            return answers(LOOPBACK, int(value_of(program, "--health-port")))
        return not group.pid("etcd") or not group.pid("kube-apiserver") or self._api_answers()

    def _api_answers(self) -> bool:
        config = load_config(self._sandbox.kubeconfig)
        with closing(http.client.HTTPSConnection(urlsplit(config.server).netloc, context=config.tls, timeout=2)) as api:
            try:
                api.request("GET", NAMESPACES.path(), headers=dict(config.connection.identity_headers()))
                return api.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False

    def _signal(self, name: str, number: int) -> None:
        for pid in self.running(name).values():
            os.kill(pid, number)

    def _matching(self, name: str) -> list[str]:
        found = [each for each in self._owners if name in (each, each.rstrip("0123456789").removesuffix("-"))]
        if not found:
            raise ProcessError(f"the sandbox has no {name}, only {', '.join(self._owners)}")
        return found
