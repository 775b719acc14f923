"""Private. Reads the servers that a request may get, and what says whether their nodes are fit for a match."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from ..._kube.client import Client
from ..._rules.allocation.choosing.candidates import Candidates
from ..._rules.allocation.choosing.offers import pod_fits_node
from ..._rules.allocation.request import IGNORE, Request
from ..._rules.fleets.outdated import outdated_sets
from ..._rules.kube.api_errors import ForbiddenError
from ..._rules.kube.objects import key_of, name_of
from ..._rules.kube.resources import FLEETS, GAMESERVER_SETS, GAMESERVERS, NODES, PODS
from ..._rules.kube.shapes import Pod
from ..._rules.nodes.fitness import NodeProblem, node_problem
from ..._rules.servers.states import node_of

_MAX_SINGLE_READS = 20


def read_candidates(client: Client, request: Request) -> Candidates:
    servers = [server for page in client.pages(GAMESERVERS, request.namespace) for server in page]
    outdated: tuple[str, ...] = ()
    if request.newest_build != IGNORE:
        outdated = outdated_sets(
            client.list(FLEETS, request.namespace), client.list(GAMESERVER_SETS, request.namespace)
        )
    # Nodes are read last, so that a node that has just joined does not seem to be gone.
    try:
        nodes = {name_of(node): node for page in client.pages(NODES, None) for node in page}
    except ForbiddenError:
        return Candidates(servers, outdated_sets=lambda _namespace: outdated)
    tainted = {
        name_of(server): server
        for server in servers
        if request.selects(server) and node_problem(server, nodes.get(node_of(server))) is NodeProblem.TAINTED
    }
    tolerant = {
        key_of(server)
        for pod in _readable_pods(client, request.namespace, list(tainted))
        if (server := tainted.get(name_of(pod))) and pod_fits_node(server, pod, nodes[node_of(server)])
    }
    return Candidates(servers, nodes, tolerant, lambda _namespace: outdated)


def read_node_again(client: Client, candidates: Candidates, name: str) -> None:
    # A list, because that is the right that the first read needed.
    with suppress(ForbiddenError):
        candidates.update_node(name, next(iter(client.list(NODES, None, fields=f"metadata.name={name}")), None))


def _readable_pods(client: Client, namespace: str, wanted: list[str]) -> Iterator[Pod]:
    """The wanted Pods, perhaps among others. There are none if the user may not read Pods."""
    if len(wanted) > _MAX_SINGLE_READS:
        with suppress(ForbiddenError):
            yield from (pod for page in client.pages(PODS, namespace) for pod in page)
            return
    with suppress(ForbiddenError):
        yield from (pod for name in wanted if (pod := client.get(PODS, namespace, name)))
