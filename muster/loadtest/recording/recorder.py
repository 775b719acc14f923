"""Records every stored version of a fleet's servers: list, then watch from that version."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError, ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of, version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Node
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from muster.loadtest.recording.cluster import FleetReader
from muster.loadtest.recording.evidence import DELETED, Checkpoint, History, Occupancy, Seats, Sighting, Window
from muster.loadtest.recording.tenants import Tenants

_CHECKPOINT_SECONDS = 0.5
_RETRY_SECONDS = 0.2
_CATCH_UP_SECONDS = 30
_QUIET_SECONDS = 1
_EXPIRED = 410


class Track:
    """A `Window` that is still being recorded. It has every change up to version `position`."""

    def __init__(self, version: int, servers: Sequence[GameServer], now: float, seats: Seats | None = None) -> None:
        self.position = version
        self.has_allocation = False
        """Whether a server has turned Allocated since the listing."""
        self._seats = seats
        self._seated: dict[tuple[str, str], frozenset[str]] = {}
        self._version = version
        self._opened = now
        self._histories: dict[tuple[str, str], list[Sighting]] = {}
        self._latest: dict[tuple[str, str], Sighting] = {}
        for server in servers:
            self._add(server, Sighting.of(server, now))

    def follow(self, kind: str, obj: GameServer, now: float) -> None:
        if kind != "BOOKMARK":
            self._add(obj, Sighting.of(obj, now, deleted=kind == "DELETED"))
        self.position = version_of(obj)

    def has_reached(self, version: int, servers: Sequence[GameServer]) -> bool:
        """Whether the recording has caught up with `servers`, which were listed at `version`.

        A quiet watch never reports that version, so comparing versions is not enough.
        """
        if self.position >= version:
            return True
        live = {key: sighting.version for key, sighting in self._latest.items() if sighting.state != DELETED}
        return live == {_identity(server): version_of(server) for server in servers}

    def servers(self) -> list[Sighting]:
        return [sighting for sighting in self._latest.values() if sighting.state != DELETED]

    def window(self, checkpoints: Sequence[Checkpoint]) -> Window:
        reached = [checkpoint for checkpoint in checkpoints if checkpoint.version <= self.position]
        return Window(
            version=self._version,
            opened=self._opened,
            closed=reached[-1].at if reached else float("-inf"),
            histories=[History(name, tuple(sightings)) for (name, _), sightings in self._histories.items()],
            checkpoints=reached,
        )

    def _add(self, server: GameServer, sighting: Sighting) -> None:
        key = _identity(server)
        if self._seats:
            before = self._seated.get(key, frozenset())
            seats = Occupancy.of(server, self._seats, before)
            self._seated[key] = (before | seats.joined) - seats.left
            sighting = replace(sighting, seats=seats)
        last, self._latest[key] = self._latest.get(key), sighting
        if sighting.state == ALLOCATED and sighting.version > self._version and not (last and last.state == ALLOCATED):
            self.has_allocation = True
        # Games write labels and counters all the time, and the audit needs none of those versions.
        if last is None or _meaning(last) != _meaning(sighting) or sighting.seats.joined:
            self._histories.setdefault(key, []).append(sighting)


def _identity(server: GameServer) -> tuple[str, str]:
    return name_of(server), server["metadata"]["uid"]


def _meaning(sighting: Sighting) -> tuple[object, ...]:
    seats = sighting.seats
    allocation = sighting.ticket, sighting.allocated_at, sighting.claim
    return sighting.state, allocation, sighting.leaving, sighting.unsound, seats.taken, seats.capacity


class Recorder:
    """It runs three threads, which Locust turns into greenlets."""

    def __init__(
        self, reader: FleetReader, seats: Seats | None = None, listeners: Sequence[Callable[[GameServer], None]] = ()
    ) -> None:
        """The listeners are given each server that is listed or changes, and must not block."""
        self.unfit_nodes: frozenset[str] = frozenset()
        """The nodes that could not get a new match at some point. `finish` sets it."""
        self._tenants = Tenants()
        self._first_nodes: dict[str, Node] | None = None
        self._reader = reader
        self._seats = seats
        self._listeners = [self._tenants.note, *listeners]
        self._tracks: list[Track] = []
        self._checkpoints: list[Checkpoint] = []
        self._gaps: list[str] = []
        self._last_error = ""
        self._heard_at = 0.0
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def start(self) -> None:
        self._first_nodes = self._reader.nodes()
        self._list()
        for work in (self._follow, self._follow_nodes, self._take_checkpoints):
            threading.Thread(target=work, daemon=True).start()

    def servers(self) -> list[Sighting]:
        """The fleet as last seen."""
        with self._lock:
            return self._tracks[-1].servers()

    def has_seen_allocation(self) -> bool:
        return any(track.has_allocation for track in self._tracks)

    def windows(self) -> list[Window]:
        """What has been recorded so far."""
        with self._lock:
            checkpoints = sorted(self._checkpoints, key=lambda checkpoint: (checkpoint.version, checkpoint.at))
            return [track.window(checkpoints) for track in self._tracks]

    def confirm_quiet(self) -> None:
        """A watch that brings nothing may be lagging. A listing shows that it is not, which covers the calls since."""
        if (began := time.monotonic()) - self._heard_at > _QUIET_SECONDS:
            with suppress(MusterError):
                self._confirm(began, *self._reader.snapshot())

    def stop(self) -> None:
        self._stopped.set()

    def finish(self, patience: float = _CATCH_UP_SECONDS) -> tuple[list[Window], list[str]]:
        """Catch up with the cluster and stop. Returns what was seen, and the reasons for any gaps."""
        try:
            self._catch_up(time.monotonic() + patience)
            self.unfit_nodes = self._tenants.unfit_nodes(self._first_nodes, self._reader.nodes())
        except MusterError as error:
            self._gaps.append(f"the cluster could not be read to the end of the run: {error}")
        self.stop()
        return self.windows(), list(self._gaps)

    def _catch_up(self, deadline: float) -> None:
        began = time.monotonic()
        version, servers = self._reader.snapshot()
        while not self._confirm(began, version, servers, then_stop=True):
            if time.monotonic() > deadline:
                raise MusterError(f"the watch did not catch up. {self._last_error}".strip())
            time.sleep(0.05)

    def _confirm(self, began: float, version: int, servers: Sequence[GameServer], *, then_stop: bool = False) -> bool:
        with self._lock:
            if not (track := self._tracks[-1]).has_reached(version, servers):
                return False
            track.position = max(track.position, version)
            self._checkpoints.append(Checkpoint(began, version))
            if then_stop:
                self._stopped.set()
            return True

    def _list(self) -> None:
        version, servers = self._reader.snapshot()
        with self._lock:
            self._tracks.append(Track(version, servers, time.monotonic(), self._seats))
            for server in servers:
                for listener in self._listeners:
                    listener(server)

    def _follow(self) -> None:
        expired = False
        while not self._stopped.is_set():
            try:
                if expired:
                    self._list()
                    expired = False
                self._watch(self._tracks[-1])
            except MusterError as error:
                self._last_error = str(error)
                if not expired and isinstance(error, ApiError) and error.status == _EXPIRED:
                    expired = True
                    self._gaps.append(f"the watch expired, so some changes were not seen: {error}")
                self._stopped.wait(_RETRY_SECONDS)

    def _watch(self, track: Track) -> None:
        for kind, obj in self._reader.changes(track.position):
            with self._lock:
                if self._stopped.is_set():
                    return
                self._heard_at = time.monotonic()
                track.follow(kind, obj, self._heard_at)
            for listener in self._listeners if kind != "BOOKMARK" else ():
                listener(obj)

    def _follow_nodes(self) -> None:
        while not self._stopped.is_set():
            try:
                for kind, node in self._reader.node_changes():
                    self._tenants.note_node(name_of(node), None if kind == "DELETED" else node)
            except ForbiddenError:
                return
            except MusterError:
                self._stopped.wait(_RETRY_SECONDS)

    def _take_checkpoints(self) -> None:
        while not self._stopped.is_set():
            # A missing checkpoint only makes the audit prove less.
            with suppress(MusterError):
                began = time.monotonic()
                self._checkpoints.append(Checkpoint(began, self._reader.current_version()))
            self._stopped.wait(_CHECKPOINT_SECONDS)
