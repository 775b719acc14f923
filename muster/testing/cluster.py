"""What the fixture `muster_cluster` is: one namespace of a cluster."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ansible_collections.muster.agones.plugins.module_utils._kube.missing import find_missing
from ansible_collections.muster.agones.plugins.module_utils._kube.polling import polls_for
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS, Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import check_name, check_namespace
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.sandbox.sites import VARIABLE
from muster.sandbox.state import FOREIGN_PREFIXES
from muster.testing import modules
from muster.testing.errors import ClusterError, as_cluster_errors
from muster.testing.faults import Faults
from muster.testing.game import Game
from muster.testing.snapshots import Fleet, Server, fleet_from, name_from, server_from
from muster.testing.visit import Visit

_WAIT_SECONDS = 60
_APPLY_SECONDS = 120

_Shape = TypeVar("_Shape", bound=Object)
_Seen = TypeVar("_Seen")


class Cluster:
    def __init__(self, visit: Visit, namespace: str) -> None:
        self.namespace: str = namespace
        self.kubeconfig: Path = visit.kubeconfig(namespace)
        """It leads only to this cluster, and its default namespace is this one."""
        self.faults: Faults = Faults(visit.begin, namespace)
        self._visit = visit
        self._client = visit.client(namespace)

    def __repr__(self) -> str:
        return f"<Cluster {self._client.host}, namespace {self.namespace}>"

    @property
    def allocator_url(self) -> str:
        """The address of the allocator's REST and gRPC API, or of the first replica's."""
        if not self._visit.site.allocator_urls:
            raise ClusterError("The allocator's address is not known. Name it with --muster-allocator-url.")
        return self._visit.site.allocator_urls[0]

    @property
    def environment(self) -> dict[str, str]:
        """This process's variables, changed so that a subprocess uses this cluster and namespace, and no other."""
        site = self._visit.site
        if site.sandbox:
            variables = site.sandbox.environment(site.sandbox.require(), os.environ)
        else:
            variables = {
                key: value for key, value in os.environ.items() if not key.startswith((*FOREIGN_PREFIXES, VARIABLE))
            }
        if site.allocator_urls:
            variables["MUSTER_ALLOCATOR_URL"] = ",".join(site.allocator_urls)
        return variables | dict.fromkeys(("KUBECONFIG", "K8S_AUTH_KUBECONFIG"), str(self.kubeconfig))

    def in_namespace(self, namespace: str) -> "Cluster":
        """The same cluster, in a namespace that something else has filled. Nothing there is removed after the test."""
        with as_cluster_errors():
            return Cluster(self._visit, check_namespace(namespace))

    def apply(self, path: str | os.PathLike[str], *, wait: bool = True, timeout: int = _APPLY_SECONDS) -> None:
        """Apply a file or a folder of manifests here, whatever namespace they name, and wait until all is Ready."""
        __tracebackhide__ = True
        self.run_module("manifests", src=[os.fspath(path)], namespace=self.namespace, wait=wait, wait_timeout=timeout)

    def allocate(self, fleet: str | None = None, **options: object) -> Server:
        """Ask the allocator for a server. The options are those of the `allocation` module."""
        __tracebackhide__ = True
        request = {"via": "api", "namespace": self.namespace, **({"fleet": fleet} if fleet else {}), **options}
        return self.server(self.run_module("allocation", **request)["gameserver"]["name"])

    def run_module(self, module: str, /, **options: object) -> dict[str, Any]:
        """Run a module of the collection, such as `fleet`, and return its result."""
        __tracebackhide__ = True
        return modules.run(module, options, self.kubeconfig)

    def run_playbook(self, playbook: str | os.PathLike[str], /, **variables: object) -> str:
        """Run `ansible-playbook` with this `environment` and these extra variables, and return its output."""
        __tracebackhide__ = True
        extra = json.dumps(_as_plain_text(variables))
        argv = [sys.executable, "-P", "-m", "ansible", "playbook", f"--extra-vars={extra}", "--", os.fspath(playbook)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(argv, env=self.environment, text=True, errors="replace", check=False, **streams)  # type: ignore[call-overload]
        if done.returncode:
            raise ClusterError(f"{os.fspath(playbook)} failed:\n{done.stdout}")
        return printable_lines(done.stdout)

    def fleet(self, name: str) -> Fleet:
        __tracebackhide__ = True
        return fleet_from(self._read(FLEETS, name))

    def fleets(self) -> list[Fleet]:
        with as_cluster_errors():
            return list(map(fleet_from, self._client.list(FLEETS, self.namespace)))

    def server(self, server: Server | str) -> Server:
        __tracebackhide__ = True
        return server_from(self._read(GAMESERVERS, name_from(server)))

    def servers(self, fleet: str | None = None, *, state: str | None = None) -> list[Server]:
        _require_states(*filter(None, [state]))
        with as_cluster_errors():
            labels = "" if fleet is None else f"{FLEET_LABEL}={check_name(fleet, 'fleet')}"
            found = map(server_from, self._client.list(GAMESERVERS, self.namespace, labels=labels))
        return [server for server in found if state in (None, server.state)]

    def game(self, server: Server | str) -> Game:
        """Act as this server's game."""
        with as_cluster_errors():
            return Game(self._client, (self.namespace, check_name(name_from(server), "server")))

    def wait_for_fleet(
        self,
        name: str,
        *,
        replicas: int | None = None,
        ready: int | None = None,
        allocated: int | None = None,
        reserved: int | None = None,
        timeout: float = _WAIT_SECONDS,
    ) -> Fleet:
        """Wait until the fleet has exactly the counts that are given."""
        __tracebackhide__ = True
        counts = {"replicas": replicas, "ready": ready, "allocated": allocated, "reserved": reserved}
        if not (wanted := {key: count for key, count in counts.items() if count is not None}):
            raise TypeError(f"give at least one of {', '.join(counts)}")

        def has_them(fleet: Fleet) -> bool:
            return all(getattr(fleet, key) == count for key, count in wanted.items())

        goal = ", ".join(f"{key}={count}" for key, count in wanted.items())
        return _wait(lambda: self.fleet(name), has_them, goal, timeout)

    def wait_for_state(self, server: Server | str, state: str, *, timeout: float = _WAIT_SECONDS) -> Server:
        """A fleet's server is Unhealthy or Shutdown only for a moment, so for its end use `wait_until_gone`."""
        __tracebackhide__ = True
        _require_states(state)
        return _wait(lambda: self.server(server), lambda seen: seen.state == state, f"the state {state}", timeout)

    def wait_until_gone(self, server: Server | str, *, timeout: float = _WAIT_SECONDS) -> None:
        __tracebackhide__ = True

        def look() -> Server | None:
            with as_cluster_errors():
                stored = self._client.get(GAMESERVERS, self.namespace, check_name(name_from(server), "server"))
            return server_from(stored) if stored else None

        _wait(look, lambda seen: seen is None, "the server to go", timeout)

    def _read(self, resource: Resource[_Shape], name: str) -> _Shape:
        __tracebackhide__ = True
        with as_cluster_errors():
            if stored := self._client.get(resource, self.namespace, check_name(name, "name")):
                return stored
            missing = find_missing(self._client, resource, self.namespace, name)
        raise ClusterError(str(missing or f"There is no {resource.kind} {self.namespace}/{name}."))


def _wait(look: Callable[[], _Seen], is_reached: Callable[[_Seen], bool], goal: str, timeout: float) -> _Seen:
    __tracebackhide__ = True
    for _poll in polls_for(timeout, pause=0.05, growth=1.1):
        if is_reached(seen := look()):
            return seen
    raise ClusterError(f"Waited {timeout:g} s for {goal}, and last saw {seen}.")


def _require_states(*names: str) -> None:
    for name in set(names) - set(states.ALL):
        raise ValueError(f"{name!r} is not a server's state; use one of {', '.join(states.ALL)}")


def _as_plain_text(value: object) -> object:
    """Ansible would render braces in a text as a template."""
    if isinstance(value, str | os.PathLike):
        return {"__ansible_unsafe": os.fspath(value)}
    if isinstance(value, dict):
        return {key: _as_plain_text(inner) for key, inner in value.items()}
    return list(map(_as_plain_text, value)) if isinstance(value, list | tuple) else value
