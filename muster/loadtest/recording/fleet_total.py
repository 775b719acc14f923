"""Reads the Fleet's total of allocations before and after a run. The total lags, so each read waits for it."""

import time
from collections.abc import Callable, Sequence

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from muster.loadtest.recording.cluster import FleetReader
from muster.loadtest.recording.evidence import FleetTotal, Sighting

_POLL_SECONDS = 0.2
_SETTLE_SECONDS = 10
# The controller writes a Fleet's status once a second at most.
_NEXT_WRITE_SECONDS = 1.2


class TotalReader:
    def __init__(self, reader: FleetReader, patience: float) -> None:
        """`patience` is how many seconds the total may lag. With 0, nothing is read."""
        self.mishaps: list[str] = []
        self.began_late = False
        self._reader = reader
        self._patience = patience
        self._before: Fleet | None = None

    def start(self, servers: Callable[[], Sequence[Sighting]], is_busy: Callable[[], bool]) -> None:
        """Call this before the first allocation. The total is current once the status counts every running match.

        `is_busy` says whether someone has allocated already. Nothing then tells how much of that the total counts.
        """
        deadline = time.monotonic() + _SETTLE_SECONDS
        while self._patience:
            fleet = self._reader.require_fleet()
            if is_busy():
                self.began_late = True
                return
            matches = sum(server.state == ALLOCATED and not server.leaving for server in servers())
            if (dig(fleet, "status", "allocatedReplicas") or 0) == matches:
                self._before = fleet
                return
            if time.monotonic() > deadline:
                self.mishaps.append("the Fleet's status was out of date at the start, so its total was not checked")
                return
            time.sleep(_POLL_SECONDS)

    def finish(self, allocations: int) -> FleetTotal | None:
        """Wait until the total has risen by `allocations`. Returns None if it is unreadable or the Fleet has none."""
        if self._before is None:
            return None
        before, deadline = _total_of(self._before) or 0, time.monotonic() + self._patience
        looks_right = False
        try:
            while (fleet := self._reader.require_fleet())["metadata"]["uid"] == self._before["metadata"]["uid"]:
                if (after := _total_of(fleet)) is None:
                    return None
                if looks_right or time.monotonic() > deadline:
                    return FleetTotal(before, after)
                # A total that is on its way too high passes through the right number, so it is read once more.
                looks_right = after - before >= allocations
                time.sleep(_NEXT_WRITE_SECONDS if looks_right else _POLL_SECONDS)
            self.mishaps.append("the Fleet was replaced during the run, so its total was not checked")
        except (InvalidError, MusterError) as error:
            self.mishaps.append(f"the Fleet's total could not be read: {error}")
        return None


def _total_of(fleet: Fleet) -> int | None:
    """Muster and Agones both write this field."""
    total: int | None = dig(fleet, "status", "allocations")
    return total
