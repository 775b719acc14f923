"""Private. Takes one node out of service without ending a match, and puts it back."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

from ..._kube.client import Client, in_parallel
from ..._kube.polling import polls, polls_for
from ..._kube.progress import show_progress
from ..._rules import names
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.api_errors import NotFoundError
from ..._rules.kube.nodes import is_cordoned, is_healthy
from ..._rules.kube.objects import Json, annotations_of, key_of
from ..._rules.kube.resources import GAMESERVERS, NODES
from ..._rules.kube.shapes import GameServer, Node, Pod
from ..._rules.kube.timestamps import timestamp
from ..._rules.nodes import cordons
from ..._rules.nodes.draining import Floor, Step, comes_back, is_idle, parse_floor
from ..._rules.servers import states
from ..._rules.servers.summaries import listed, server_summary
from ..results import Result
from ..runner import Module, reporting, require_range
from ..servers.shutdown import Retirement, RetirementReport
from ..waiting import WaitOptions, deadline_from
from .emptying import NodeEditor, Occupants, no_such_node, occupants, retire_step

_MAX_ID_LENGTH = 256


class DrainOptions(WaitOptions):
    name: str
    state: str
    min_ready: str
    force: bool
    force_timeout: int
    maintenance_id: str | None


class DrainResult(Result, RetirementReport):
    drained: bool
    maintained: bool
    deadline: str | None
    held: list[dict[str, str]]
    exiting: list[str]


def drain_node(module: Module[DrainOptions], client: Client) -> DrainResult:
    params = module.params
    floor, deadline = parse_floor(params["min_ready"], "min_ready"), deadline_from(params, client)
    require_range(params, "force_timeout", 0, 24 * 3600)
    maintenance_id = params["maintenance_id"]
    if maintenance_id is not None and not 0 < len(maintenance_id) <= _MAX_ID_LENGTH:
        raise InvalidError("maintenance_id", f"must have 1 to {_MAX_ID_LENGTH} characters")
    drain = NodeDrain(client, params["name"])
    with reporting(lambda: drain.report(maintenance_id)):
        if params["state"] == "open":
            drain.open(maintenance_id, deadline)
            if is_cordoned(drain.node):
                module.warn(f"Node {params['name']} stays cordoned, because no drain set that. Use kubectl uncordon.")
        elif not cordons.is_maintained(drain.node, maintenance_id):
            force_timeout = params["force_timeout"] if params["force"] else None
            drain.drain(floor, params["wait_timeout"], wait=params["wait"], force_timeout=force_timeout)
    return drain.report(maintenance_id)


class NodeDrain:
    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = name
        self._editor = NodeEditor(client)
        self._retirement = Retirement(client, force=False, author="drain")
        self._record: cordons.DrainRecord | None = None
        self._here = Occupants([], [])
        self._step = Step([], [], [])
        self._matches: list[GameServer] = []
        self._annotated = False
        self._drained = False
        self.node = self._read()

    def report(self, maintenance_id: str | None) -> DrainResult:
        diff = [*self._editor.diff, *self._retirement.diff]
        return {
            **self._retirement.report(self._matches),
            "changed": bool(diff) or self._annotated,
            "diff": diff,
            "drained": self._drained,
            "maintained": cordons.is_maintained(self.node, maintenance_id),
            "deadline": timestamp(self._record.deadline) if self._record else None,
            "held": list(map(server_summary, self._step.held)),
            "exiting": sorted("/".join(key_of(pod)) for pod in self._exiting()),
        }

    def drain(self, floor: Floor, timeout: int, *, wait: bool, force_timeout: int | None) -> None:
        """With a `force_timeout`, what is left at the deadline is shut down, and has that long to exit."""
        self._look()
        force, occupied = force_timeout is not None, bool(self._here.pods)
        ours = cordons.record_for_drain(self.node, timeout, time.time(), force=force, occupied=occupied)
        self._record = ours
        # Check mode stores nothing, so its one write must show the cordon too.
        self._edit(lambda node: cordons.close_patch(node, ours, cordon=self._client.dry_run))
        wait = wait and not self._client.dry_run
        for _poll in polls_for(ours.deadline - time.time() if wait else 0):
            self._pass(ours, floor)
            if self._drained:
                return
        # A node that was empty at the start may have an old deadline. No match was told of it, so it forces nothing.
        if force_timeout is not None and occupied and (wait or time.time() >= ours.deadline):
            self._retirement.force = True
            for _poll in polls_for(force_timeout if wait else 0):
                self._pass(ours, Floor(0))
                if self._drained:
                    return
        if wait:
            raise MusterError(f"Node {self._name} is not drained at the deadline, and stays closed. {self._blockers()}")

    def open(self, maintenance_id: str | None, deadline: float | None) -> None:
        if deadline and cordons.open_patch(self.node):
            self._wait_until_healthy(deadline)
        self._edit(lambda node: cordons.open_patch(node, maintenance_id))
        self._tell(occupants(self._client, self.node).servers, None)

    def _wait_until_healthy(self, deadline: float) -> None:
        for _poll in polls(deadline):
            if is_healthy(self._read()):
                return
            show_progress(f"Node {self._name} is not Ready yet")
        raise MusterError(f"Node {self._name} is not Ready after wait_timeout, and stays closed. Is its kubelet up?")

    def _pass(self, ours: cordons.DrainRecord, floor: Floor) -> None:
        was_cordoned = is_cordoned(self.node)
        self._keep_closed(ours, cordon=False)
        self._look()
        servers = self._here.servers
        self._step, taken = retire_step(self._retirement, servers, floor)
        self._matches = [*filter(states.is_in_use, servers), *taken]
        if self._retirement.force:
            self._matches = self._retirement.retire(self._matches)
        self._tell(self._matches, timestamp(ours.deadline))
        self._keep_closed(ours, cordon=not self._step.held)
        if not self._here.pods and not was_cordoned:
            # The scheduler may have been placing a Pod here when the node was closed.
            self._look()
        self._drained = not self._here.pods
        show_progress(f"Node {self._name}: {len(self._here.pods)} game Pods are left, {len(self._matches)} in use")

    def _look(self) -> None:
        self._here = occupants(self._client, self.node)
        if pinned := [server for server in self._here.servers if is_idle(server) and comes_back(server)]:
            raise MusterError(
                f"Node {self._name} cannot be drained: the replacements of {listed(pinned)} could land on it again. "
                f"In their Pod template, remove nodeName or the toleration that covers {names.DRAINING_TAINT}."
            )

    def _keep_closed(self, ours: cordons.DrainRecord, *, cordon: bool) -> None:
        def decide(node: Node) -> Json | None:
            # An async job outlives its playbook, and must not go on to force a drain that was called off.
            if (record := cordons.drain_record_of(node)) != ours:
                self._take_back(ours, node, record)
                raise MusterError(f"Another run opened node {self._name} or changed its drain, so this one stops.")
            return cordons.close_patch(node, ours, cordon=cordon)

        if not self._client.dry_run:
            self._edit(decide)

    def _take_back(self, ours: cordons.DrainRecord, node: Node, theirs: cordons.DrainRecord | None) -> None:
        """This run may have told a match its deadline just after another run changed or removed it."""
        servers, deadline = occupants(self._client, node).servers, timestamp(ours.deadline)
        told = [each for each in servers if annotations_of(each).get(names.DRAIN_DEADLINE_ANNOTATION) == deadline]
        self._tell(told, timestamp(theirs.deadline) if theirs and theirs.purpose == cordons.DRAIN else None)

    def _tell(self, servers: list[GameServer], deadline: str | None) -> None:
        def annotate(server: GameServer) -> None:
            with suppress(NotFoundError):
                patch = {"metadata": {"annotations": {names.DRAIN_DEADLINE_ANNOTATION: deadline}}}
                self._client.patch(GAMESERVERS, *key_of(server), patch)
                self._annotated = True

        untold = [each for each in servers if annotations_of(each).get(names.DRAIN_DEADLINE_ANNOTATION) != deadline]
        in_parallel(annotate, untold)

    def _exiting(self) -> list[Pod]:
        staying = {key_of(server) for server in (*self._matches, *self._step.held)}
        return [pod for pod in self._here.pods if key_of(pod) not in staying]

    def _blockers(self) -> str:
        found = []
        if self._matches:
            found.append(f"Players may be on {listed(self._matches)}: run again, or set force=true to end the matches.")
        if self._step.held:
            reasons = "; ".join(self._step.reasons)
            found.append(f"min_ready holds {listed(self._step.held)} ({reasons}): add room or replicas, or lower it.")
        if exiting := self._exiting():
            found.append(f"The Pods of {listed(exiting)} have not exited: check their grace period and finalizers.")
        return " ".join(found)

    def _read(self) -> Node:
        if (node := self._client.get(NODES, None, self._name)) is None:
            raise no_such_node(self._client, self._name)
        return node

    def _edit(self, decide: Callable[[Node], Json | None]) -> None:
        if (node := self._editor.edit(self._name, decide)) is None:
            raise no_such_node(self._client, self._name)
        self.node = node
