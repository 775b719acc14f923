"""Private. Puts the labels and annotations that an allocation has asked for on its server's Pod."""

from __future__ import annotations

from ..._kube.client import Client
from ..._kube.writes import read_and_write
from ..._rules.kube.objects import key_of
from ..._rules.kube.resources import GAMESERVERS, PODS
from ..._rules.kube.shapes import GameServer, Pod
from ..._rules.servers.pods.pod_metadata import pod_metadata_patch


def apply_pod_metadata(client: Client, server: GameServer) -> bool:
    """Returns whether the Pod changed. Muster's controller makes the same change, but Agones' does not."""

    def attempt(pod: Pod | None, maybe_written: bool) -> bool:
        # The server is read after the Pod, so that we never undo newer metadata on the Pod.
        current = client.get(GAMESERVERS, *key_of(server))
        patch = pod and current and pod_metadata_patch(current, pod)
        if patch:
            client.patch(PODS, *key_of(server), patch)
        return bool(patch) or maybe_written

    return read_and_write(lambda: client.get(PODS, *key_of(server)), attempt)
