"""The controllers' shared view of the cluster."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import (
    fleet_key,
    membership,
    unowned_under,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.pull_pods import PULL_POD_SELECTOR, pulls_for
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    dig,
    is_controlled_by,
    key_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NODES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    Fleet,
    GameServer,
    GameServerSet,
    GameServerSpec,
    Node,
    Pod,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.failures import NodeFailures
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.moves import NodeMoves
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.node_load import NodeLoad
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.ports import PortPool, host_ports
from muster.controller.settings import Settings
from muster.kube import Cache, Client
from muster.kube.trim import labelled_node, pod_essentials
from muster.service.events import Events

_RELIST_SECONDS = 0.5


class Cluster:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.client = client
        self.settings = settings
        self.events = Events(client, "muster-controller")
        self.fleets = Cache(client, FLEETS)
        self.sets = Cache(client, GAMESERVER_SETS)
        self.servers = Cache(client, GAMESERVERS)
        self.pods = Cache(client, PODS, trim=pod_essentials, labelSelector=f"{names.ROLE_LABEL}=gameserver")
        self.nodes = Cache(client, NODES, trim=labelled_node)
        self.pull_pods = Cache(client, PODS, labelSelector=PULL_POD_SELECTOR)
        self.caches = (self.fleets, self.sets, self.servers, self.pods, self.nodes, self.pull_pods)

        self.load = NodeLoad()
        self.ports = PortPool(settings.port_ranges, random.Random())
        self.servers.listen(self.load.update)
        self.servers.listen(self.ports.update)
        self.node_failures = NodeFailures(self.load)
        self.nodes.listen(lambda old, new: self.node_failures.update(old, new, time.time()))
        self.node_moves = NodeMoves()
        self.nodes.listen(lambda old, new: self.node_moves.update_node(old, new, time.monotonic()))
        self.servers.listen(lambda old, new: self.node_moves.update_server(old, new, time.monotonic()))
        self.servers_labelled = self.servers.index(fleet_key)
        self.pods_on = self.pods.index(lambda pod: dig(pod, "spec", "nodeName"))
        self.pull_pods_of = self.pull_pods.index(pulls_for)
        self.unowned_sets = self.sets.index(lambda each: unowned_under(each, names.FLEET_LABEL))
        self.unowned_servers = self.servers.index(lambda each: unowned_under(each, names.SET_LABEL))
        self._sets_by_owner = self.sets.index(lambda each: membership(each, names.FLEET_LABEL))
        self._servers_by_owner = self.servers.index(lambda each: membership(each, names.SET_LABEL))

    def wait_before_sizing(self) -> float | None:
        """The caches list again one by one after an outage. Until all have, a size may be from before a restore."""
        return _RELIST_SECONDS if any(each.may_be_ahead for each in (self.fleets, self.sets, self.servers)) else None

    def sets_of(self, fleet: Fleet) -> list[GameServerSet]:
        return self._sets_by_owner((fleet["metadata"]["uid"], name_of(fleet)))

    def servers_of(self, server_set: GameServerSet) -> list[GameServer]:
        return self._servers_by_owner((server_set["metadata"]["uid"], name_of(server_set)))

    def pod_of(self, server: GameServer) -> Pod | None:
        pod = self.pods.get(key_of(server))
        return pod if pod and is_controlled_by(pod, server) else None

    def node_of(self, pod: Pod | None) -> Node | None:
        name = dig(pod, "spec", "nodeName")
        return self.nodes.get(("", name)) if name else None

    @contextmanager
    def holding_ports(self, spec: GameServerSpec) -> Iterator[None]:
        """Count a server's ports while its write is under way; from then on the cache does."""
        ports = host_ports(spec)
        self.ports.hold(ports)
        try:
            yield
        finally:
            self.ports.release(ports)
