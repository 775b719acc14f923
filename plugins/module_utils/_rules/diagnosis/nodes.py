"""Which nodes keep players from a server."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from ..kube.nodes import is_closing, is_healthy
from ..kube.objects import name_of
from ..kube.shapes import GameServer
from ..kube.timestamps import parse_timestamp
from ..nodes.fitness import NodeProblem, node_problem
from ..servers import states
from ..servers.summaries import listed
from .findings import ERROR, WARNING, Finding, Survey


def diagnose_nodes_in_use(survey: Survey) -> Iterator[Finding]:
    if survey.nodes is None:
        return
    ready: dict[tuple[str, NodeProblem], list[GameServer]] = defaultdict(list)
    others: dict[str, list[GameServer]] = defaultdict(list)
    for server in survey.servers:
        name = states.node_of(server)
        node = survey.nodes.get(name)
        if states.state_of(server) == states.READY and not states.is_leaving(server):
            if cause := node_problem(server, node):
                ready[name, cause].append(server)
        elif node and not is_healthy(node):
            others[name].append(server)
    for (name, cause), servers in sorted(ready.items()):
        problem = f"it {cause}, and has Ready servers of namespace {survey.namespace}: {listed(servers)}"
        advice = "Mend or open the node, or remove the servers with state=absent. A fleet then replaces its own."
        # Closing a node is routine maintenance.
        severity = WARNING if cause is NodeProblem.CLOSING else ERROR
        yield Finding("unfit_nodes", severity, f"Node {name}", problem, advice)
    for name in sorted(others.keys() - {name for name, _cause in ready}):
        problem = f"it is not Ready, and has servers of namespace {survey.namespace}: {listed(others[name])}"
        advice = "Mend the node, or delete it if it is lost. Its matches may go on meanwhile."
        yield Finding("unfit_nodes", WARNING, f"Node {name}", problem, advice)


def diagnose_empty_nodes(surveys: Collection[Survey], long_ago: float) -> Iterator[Finding]:
    """`surveys` must cover the whole cluster. A node that is joining or leaving is not Ready for a good reason."""
    nodes = next((survey.nodes for survey in surveys), None) or {}
    in_use = {states.node_of(server) for survey in surveys for server in survey.servers}
    down = [
        node
        for node in nodes.values()
        if name_of(node) not in in_use
        and not (is_healthy(node) or is_closing(node))
        and (parse_timestamp(node["metadata"].get("creationTimestamp")) or 0) <= long_ago
    ]
    if down:
        problem = f"no server can start on these nodes, which are not Ready: {listed(down)}"
        yield Finding("unfit_nodes", WARNING, "Cluster", problem, "Mend them, or cordon or delete them.")
