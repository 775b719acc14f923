"""Failures of a sandbox's own processes.

Names: controller-1, allocator-1, allocator-2, ..., etcd, kube-apiserver, kube-scheduler, kube-controller-manager and
nodes. "controller" and "allocator" mean every replica.
"""

import os
import signal

from ansible_collections.muster.agones.plugins.module_utils._errors import ApiError
from ansible_collections.muster.agones.plugins.module_utils._host_services import answers
from ansible_collections.muster.agones.plugins.module_utils._rules.resources import NAMESPACES
from tests.support.api import Api
from tests.support.waiting import eventually


class Faults:
    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._owners = {name: group for group in (sandbox.cluster, sandbox.services) for name in group.names()}

    def kill(self, name):
        """SIGKILL; returns when it is gone."""
        for each in self._matching(name):
            self._owners[each].stop(each, grace_seconds=0)

    def stop(self, name):
        """SIGTERM; returns when it is gone."""
        for each in self._matching(name):
            self._owners[each].stop(each)

    def pause(self, name):
        self._signal(name, signal.SIGSTOP)

    def resume(self, name):
        self._signal(name, signal.SIGCONT)

    def start(self, name):
        """Start it as it was started before, and wait until it serves."""
        self._start(self._matching(name))

    def log(self, name):
        return "".join(self._owners[each].log(each).read_text() for each in self._matching(name))

    def restore(self):
        for name in self._owners:
            self.resume(name)
        self._start(list(self._owners))

    def _start(self, names):
        stopped = [name for name in names if not self._owners[name].pid(name)]
        # Everything else gives up, or backs off, without these.
        store = [name for name in ("etcd", "kube-apiserver") if name in stopped]
        for batch in (store, [name for name in stopped if name not in store]):
            for name in batch:
                self._owners[name].start(name)
            for name in batch:
                eventually(lambda name=name: self._serves(name), timeout=90)

    def _serves(self, name):
        group = self._owners[name]
        group.require_running(name)
        if group is self._sandbox.services:
            argv = group.program(name).argv
            return answers("127.0.0.1", int(argv[argv.index("--health-port") + 1]))
        if not group.pid("etcd") or not group.pid("kube-apiserver"):
            return True
        try:
            return Api(self._sandbox.kubeconfig, request_retries=0, request_timeout=2).list(NAMESPACES, None)
        except ApiError:
            return False

    def _signal(self, name, number):
        for each in self._matching(name):
            if pid := self._owners[each].pid(each):
                os.kill(pid, number)

    def _matching(self, name):
        found = [each for each in self._owners if name in (each, each.rstrip("0123456789").removesuffix("-"))]
        assert found, f"the sandbox has no {name}, only {', '.join(self._owners)}"
        return found
