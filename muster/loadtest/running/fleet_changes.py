"""The changes that a scenario makes to its Fleet during a run. Each returns once the servers have followed."""

import math
import time
from collections.abc import Callable, Iterator, Sequence

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import IN_USE
from muster.loadtest.recording.evidence import Sighting

BUILD_ANNOTATION = "loadtest.muster/build"

_STEP_SECONDS = 0.5
_POLL_SECONDS = 0.1


class FleetChange:
    def __init__(self, client: Client, fleet: Fleet, servers: Callable[[], Sequence[Sighting]]) -> None:
        self._client = client
        self._fleet = fleet
        self._servers = servers

    def scale_down(self, target: int, seconds: float) -> None:
        for at, size in enumerate(sizes(self._fleet["spec"]["replicas"], target, seconds)):
            time.sleep(_STEP_SECONDS if at else 0)
            self._write({"replicas": size})
        while self._idle() and sum(not server.leaving for server in self._servers()) > target:
            time.sleep(_POLL_SECONDS)

    def roll_out(self, build: str) -> None:
        """The new build differs by one annotation, so it runs wherever the old one does."""
        old = {server.server_set for server in self._servers()}
        self._write({"template": {"metadata": {"annotations": {BUILD_ANNOTATION: build}}}})
        while any(server.server_set in old for server in self._idle()):
            time.sleep(_POLL_SECONDS)

    def _idle(self) -> list[Sighting]:
        return [server for server in self._servers() if not server.leaving and server.state not in IN_USE]

    def _write(self, spec: Json) -> None:
        # A uid cannot change, so the write is refused if the name has passed to another Fleet.
        patch = {"metadata": {"uid": self._fleet["metadata"]["uid"]}, "spec": spec}
        self._client.patch(FLEETS, *key_of(self._fleet), patch)


def sizes(start: int, target: int, seconds: float) -> Iterator[int]:
    """The fleet's sizes on the way down, in even steps that are `_STEP_SECONDS` apart."""
    steps = 1 + math.floor(seconds / _STEP_SECONDS)
    for step in range(1, steps + 1):
        yield start - math.ceil((start - target) * step / steps)
