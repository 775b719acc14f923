"""Plays a server's game, with the writes that its sidecar would make."""

import time

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client, retry_conflicts
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import capacity_changes, changes
from muster.testing.errors import ClusterError, as_cluster_errors
from muster.testing.snapshots import Server, server_from


class Game:
    """Each method returns the server as it was stored, and raises ClusterError where the SDK would refuse."""

    def __init__(self, client: Client, key: Key) -> None:
        self._client = client
        self._key = key

    def ready(self) -> Server:
        return self._make(changes.Ready())

    def allocate(self) -> Server:
        return self._make(changes.Allocate(time.time()))

    def reserve(self) -> Server:
        """The reservation lasts until the next change of state."""
        return self._make(changes.Reserve(time.time()))

    def shutdown(self) -> Server:
        return self._make(changes.Shutdown(keep_broken=True))

    def turn_unhealthy(self) -> Server:
        """As if the game had stopped sending health pings."""
        return self._make(changes.MarkUnhealthy("a test stopped its health pings"))

    def set_label(self, key: str, value: str) -> Server:
        """As in the SDK, the stored key is `agones.dev/sdk-KEY`."""
        return self._make(changes.SetLabel(changes.KEY_PREFIX + key, value))

    def set_annotation(self, key: str, value: str) -> Server:
        """As in the SDK, the stored key is `agones.dev/sdk-KEY`."""
        return self._make(changes.SetAnnotation(changes.KEY_PREFIX + key, value))

    def add_to_counter(self, key: str, amount: int = 1) -> Server:
        """The amount may be negative."""
        return self._make(capacity_changes.UpdateCounter(key, diff=amount))

    def add_to_list(self, key: str, value: str) -> Server:
        return self._make(capacity_changes.AddListValue(key, value))

    def remove_from_list(self, key: str, value: str) -> Server:
        return self._make(capacity_changes.RemoveListValue(key, value))

    def _make(self, change: changes.Change) -> Server:
        def attempt() -> GameServer:
            if (server := self._client.get(GAMESERVERS, *self._key)) is None:
                raise ClusterError(f"There is no server {'/'.join(self._key)}.")
            patch = changes.sdk_patch(server, [change])
            return self._client.patch(GAMESERVERS, *self._key, patch) if patch else server

        with as_cluster_errors():
            return server_from(retry_conflicts(attempt))
