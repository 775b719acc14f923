"""Notices the end of each match, from the changes that the controller sees anyway, and tells people why."""

import logging
import time
from collections.abc import Callable

from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.matches import ended_account, event_for
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import fleet_key
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, is_controlled_by, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Pod
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import (
    Ending,
    ending_of,
    has_just_ended,
    is_in_match,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.allocation_count import allocation_count
from muster.controller.cluster import Cluster

log = logging.getLogger(__name__)


class MatchEndings:
    """Create it before any controller acts, so that it finds the matches that ended while nobody led."""

    def __init__(self, cluster: Cluster, count: Callable[[GameServer, Ending], None]) -> None:
        self._cluster = cluster
        self._count = count
        self._gone_pods: dict[Key, Pod] = {}
        """The last sight of each Pod that has gone while its server still counts as in a match."""
        for server in cluster.servers:
            if has_just_ended(server, cluster.pod_of(server)):
                self._on_end(server, server)
        cluster.pods.listen(self._on_pod)
        cluster.servers.listen(self._on_server)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and not new:
            server = self._cluster.servers.get(key_of(old))
            if server and is_in_match(server) and is_controlled_by(old, server):
                self._gone_pods[key_of(old)] = old

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        if old and is_in_match(old):
            after = new if new and new["metadata"]["uid"] == old["metadata"]["uid"] else None
            if not is_in_match(after):
                self._on_end(old, after)
            elif after and allocation_count(after) > allocation_count(old):
                # The watch was lost meanwhile, and the server is in its next match already.
                self._on_end(old, None, Ending.REUSED)

    def _on_end(self, server: GameServer, after: GameServer | None, ending: Ending | None = None) -> None:
        cluster = self._cluster
        pod = self._gone_pods.pop(key_of(server), None) or cluster.pod_of(server)
        ending = ending or ending_of(after, pod, cluster.nodes.get(("", states.node_of(server))))
        self._count(server, ending)
        try:
            self._report(server, after, ending, pod)
        except Exception:  # One odd server must not cost the leader its term.
            log.exception("cannot describe the match on %s/%s", *key_of(server))

    def _report(self, server: GameServer, after: GameServer | None, ending: Ending, pod: Pod | None) -> None:
        events, account = self._cluster.events, ended_account(server, after, ending, pod, time.time())
        is_chosen = account["author"] == "game"
        fields = {key: value for key, value in account.items() if value is not None and key not in ("state", "message")}
        level = logging.INFO if is_chosen else logging.WARNING
        log.log(level, "a match ended: %s", account["message"], extra={"fields": fields})
        if not is_chosen:
            events.keep(event_for(server, account, self._cluster.fleets.get(fleet_key(server)), events.component))
