"""Private. Empties the nodes of a compaction plan. It never forces: a node that gets a match is given up."""

from __future__ import annotations

import time
from functools import partial
from typing import TypedDict

from ..._kube.client import Client
from ..._kube.polling import polls_for
from ..._kube.progress import show_progress
from ..._rules.errors import MusterError
from ..._rules.kube.objects import Key, name_of
from ..._rules.kube.patches import merged
from ..._rules.kube.resources import GAMESERVERS, NODES, PODS
from ..._rules.nodes import cordons
from ..._rules.nodes.compaction import Compaction, plan_compaction
from ..._rules.nodes.draining import Floor, fleet_of, parse_floor, placed
from ..._rules.servers import states
from ..._rules.servers.summaries import listed, server_summary
from ..results import Result
from ..runner import Module, reporting, require_range
from ..selection import label_selector
from ..servers.shutdown import Retirement
from .emptying import NodeEditor, fleet_views, occupants, retire_step


class CompactOptions(TypedDict):
    selector: object
    max_nodes: int | None
    min_ready: str
    cordon: bool
    wait_timeout: int


class PlannedNode(TypedDict):
    node_name: str
    servers: list[dict[str, str]]


class CompactResult(Result):
    plan: list[PlannedNode]
    freed: list[str]
    kept: dict[str, str]
    retired: list[dict[str, str]]


def compact_nodes(module: Module[CompactOptions], client: Client) -> CompactResult:
    params = module.params
    require_range(params, "max_nodes", 0, 100_000)
    require_range(params, "wait_timeout", 1, 7 * 24 * 3600)
    floor, labels = parse_floor(params["min_ready"], "min_ready"), str(label_selector(params))
    compaction = NodeCompaction(client, params["wait_timeout"])
    with reporting(lambda: compaction.report):
        compaction.run(labels, params["max_nodes"], floor, cordon=params["cordon"])
    return compaction.report


class NodeCompaction:
    def __init__(self, client: Client, timeout: int) -> None:
        self._client = client
        self._editor = NodeEditor(client)
        self._retirement = Retirement(client, force=False)
        self._ours = cordons.DrainRecord(cordons.COMPACT, int(time.time()) + timeout, timeout)
        self._plan = Compaction({}, {})
        self._closed: list[str] = []
        self._freed: list[str] = []
        self._given_up: dict[str, str] = {}

    @property
    def report(self) -> CompactResult:
        diff = [*self._editor.diff, *self._retirement.diff]
        return {
            "changed": bool(diff),
            "diff": diff,
            "plan": [
                {"node_name": name, "servers": list(map(server_summary, servers))}
                for name, servers in self._plan.empty.items()
            ],
            "freed": sorted(self._freed),
            "kept": self._plan.kept | self._given_up,
            "retired": self._retirement.report([])["retired"],
        }

    def run(self, labels: str, limit: int | None, floor: Floor, *, cordon: bool) -> None:
        nodes = self._client.list(NODES, None, labels=labels)
        if not nodes:
            raise MusterError(f"No node matches the selector {labels!r}. Check it with `kubectl get nodes -l`.")
        # Nodes that an interrupted run left closed count as open. They are opened unless this plan empties them.
        left = {name_of(node): found for node in nodes if (found := cordons.compaction_of(node))}
        nodes = [merged(node, cordons.open_patch(node) or {}) if name_of(node) in left else node for node in nodes]
        servers = self._client.list(GAMESERVERS, None)
        self._plan = plan_compaction(nodes, self._client.list(PODS, None), servers, limit)
        for name in left.keys() - self._plan.empty.keys():
            self._editor.edit(name, partial(cordons.reopen_patch, left[name]))
        if self._client.dry_run:
            self._retirement.retire([server for each in self._plan.empty.values() for server in each])
            self._freed = list(self._plan.empty)
            return
        try:
            self._empty(floor)
        finally:
            for name in self._closed:
                finish = cordons.hand_over_patch if cordon and name in self._freed else cordons.reopen_patch
                self._editor.edit(name, partial(finish, self._ours))

    def _empty(self, floor: Floor) -> None:
        fleets = {fleet_of(server) for servers in self._plan.empty.values() for server in servers}
        before = {key: placed(fleet) for key, fleet in fleet_views(self._client, fleets).items()}
        # The nodes are all closed at once, so that no server moves to a node that is emptied next.
        self._closed = list(self._plan.empty)
        for name in self._closed:
            self._editor.edit(name, partial(cordons.claim_patch, self._ours))
        for _poll in polls_for(self._ours.timeout):
            if not (blocker := self._pass(floor) or self._unplaced(before)):
                return
            show_progress(f"{len(self._freed)} of {len(self._closed)} nodes are empty; {blocker}")
        # A replacement that still waits for a node must find these nodes open.
        self._freed = []
        raise MusterError(f"Compaction did not finish within wait_timeout, so its nodes are open again: {blocker}.")

    def _pass(self, floor: Floor) -> str:
        """Says what is still in the way, if anything."""
        servers, pods, freed = [], [], []
        for name in list(self._closed):
            node = self._client.get(NODES, None, name)
            if node is None:
                freed.append(name)
                continue
            here = occupants(self._client, node)
            if cordons.drain_record_of(node) != self._ours:
                self._give_up(name, "someone else closed or opened it meanwhile")
            elif matches := list(filter(states.is_in_use, here.servers)):
                self._give_up(name, f"a match started on {listed(matches)} meanwhile")
            elif here.pods:
                servers += here.servers
                pods += here.pods
            else:
                freed.append(name)
        self._freed = freed
        step, _taken = retire_step(self._retirement, servers, floor)
        if step.held:
            return f"min_ready holds {listed(step.held)} ({'; '.join(step.reasons)})"
        return f"the Pods of {listed(pods)} have not exited" if pods else ""

    def _unplaced(self, before: dict[Key, int]) -> str:
        fleets = fleet_views(self._client, before if self._closed else ())
        short = [key for key, fleet in fleets.items() if placed(fleet) < min(before[key], fleet.replicas)]
        return f"replacements in fleet {', '.join(map('/'.join, sorted(short)))} found no node" if short else ""

    def _give_up(self, name: str, reason: str) -> None:
        self._editor.edit(name, partial(cordons.reopen_patch, self._ours))
        self._closed.remove(name)
        self._given_up[name] = reason
