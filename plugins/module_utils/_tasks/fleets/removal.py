"""Private. Removes a Fleet without ending a match.

Deleting a Fleet makes Kubernetes delete everything below it. Muster's finalizer holds that back until the matches have
ended; where there is no such finalizer, the Fleet is deleted only when it is empty and will stay so.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ..._kube.client import retry_conflicts
from ..._kube.polling import polls, polls_for
from ..._kube.progress import show_progress
from ..._kube.writes import read_and_write
from ..._rules.errors import MusterError
from ..._rules.fleets import readiness
from ..._rules.fleets.removal import drains_itself, is_empty
from ..._rules.kube.api_errors import ForbiddenError, NotInstalledError
from ..._rules.kube.objects import Key, is_deleting, key_of
from ..._rules.kube.patches import conditional, merged
from ..._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS, GAMESERVER_SETS, GAMESERVERS, Resource
from ..._rules.kube.shapes import Fleet, FleetAutoscaler, GameServer, GameServerSet, Unstructured
from ..._rules.manifests.merging import content_of
from ..._rules.servers import states
from ..._rules.servers.summaries import listed
from ..autoscaling.autoscaled_fleets import autoscalers_of
from ..manifests.present_absent import delete_object
from ..results import Diff, titled_diff
from ..servers.shutdown import Retirement

_SETTLING_SECONDS = 30
_EMPTY = {"spec": {"replicas": 0}}

_Owner = TypeVar("_Owner", Fleet, GameServerSet)


class FleetRemoval:
    def __init__(self, retirement: Retirement, key: Key) -> None:
        self._client = retirement.client
        self._retirement = retirement
        self.key = key
        self._before: Fleet = {}
        self._sets_seen: dict[str, GameServerSet] = {}
        self._was_empty = False
        self.title = f"Fleet {'/'.join(key)}"
        self.wrote = False
        self.deleted = False
        """Whether the Fleet is gone, or will go by itself when its matches end."""
        self.spared: list[GameServer] = []
        self.removed_autoscalers: list[FleetAutoscaler] = []

    @property
    def was_found(self) -> bool:
        return bool(self._before)

    @property
    def diff(self) -> Diff:
        before: Unstructured = content_of(self._before) if self._before and not is_deleting(self._before) else {}
        after: Unstructured = {} if self.deleted or not before else merged(before, _EMPTY)
        return titled_diff(self.title, before, after)

    def start(self) -> None:
        """Goes as far as it can without waiting for a match."""
        try:
            self._remove_autoscalers()
            self._before = self._scale_to_zero(FLEETS, self.key) or {}
        except NotInstalledError:
            self._before = {}
        if not self._before:
            self.deleted = True
            return
        for _poll in polls_for(_SETTLING_SECONDS):
            retired = len(self._retirement.retired)
            self._step()
            if self.deleted or self._client.dry_run or (self.spared and len(self._retirement.retired) == retired):
                return
        raise MusterError(f"{self.title} is at 0 replicas but has not settled, so it stays. Is the controller running?")

    def wait(self, deadline: float) -> None:
        for _poll in polls(deadline):
            if not self._before or self._step():
                return
            show_progress(f"{self.title}: {len(self.spared)} servers are still in use")
        cause = f"these servers are in use: {listed(self.spared)}" if self.spared else "is the controller running?"
        raise MusterError(f"{self.title} is still there after wait_timeout; {cause}")

    def _remove_autoscalers(self) -> None:
        """An autoscaler would scale a Fleet up again while it waits at 0 for its matches to end."""
        try:
            autoscalers = [] if self._retirement.force else autoscalers_of(self._client, self.key)
        except ForbiddenError:
            return  # If there is an autoscaler, a later step notices that the Fleet grows again.
        if not autoscalers or not (fleet := self._client.get(FLEETS, *self.key)) or is_deleting(fleet):
            return
        if not drains_itself(fleet, readiness.sets_of(fleet, self._client.list(GAMESERVER_SETS, self.key[0]))):
            self.removed_autoscalers.extend(
                each for each in autoscalers if delete_object(self._client, FLEET_AUTOSCALERS, each)
            )

    def _step(self) -> bool:
        """Takes the next step, and returns whether the Fleet and its servers are gone."""
        fleet = self._read()
        sets, servers = self._members()
        if fleet is None or is_deleting(fleet):
            self.deleted = True
            force = self._retirement.force
            self.spared = self._retirement.retire(servers) if force else list(filter(states.is_in_use, servers))
            return fleet is None and not servers
        if self._retirement.force or drains_itself(fleet, sets):
            self._retirement.retire(servers)
            self._delete(lambda current: self._retirement.force or drains_itself(current, sets))
            self.spared = self._retirement.retire(self._members()[1])
        else:
            self._delete_if_empty(fleet, sets, servers)
        return False

    def _delete_if_empty(self, fleet: Fleet, sets: list[GameServerSet], servers: list[GameServer]) -> None:
        dry_run = self._client.dry_run
        if fleet["spec"].get("replicas") and not dry_run:
            advice = "Remove the FleetAutoscaler that names it, then run again."
            raise MusterError(f"{self.title} was scaled up again, so it cannot be deleted safely. {advice}")
        # Until its controller has passed the zero on, a set would replace each server that is retired.
        for server_set in sets:
            if server_set["spec"].get("replicas"):
                self._scale_to_zero(GAMESERVER_SETS, key_of(server_set))
        self.spared = self._retirement.retire(servers)
        # It must be empty twice in a row, because a set may have been creating a server the first time.
        empty = is_empty(sets, servers)
        if (empty and self._was_empty) or (dry_run and not self.spared):
            self._delete(lambda current: current["metadata"]["generation"] == fleet["metadata"]["generation"])
        self._was_empty = empty

    def _delete(self, is_safe: Callable[[Fleet], bool]) -> None:
        def attempt() -> None:
            fleet = self._read()
            if fleet and not is_deleting(fleet):
                if not is_safe(fleet):
                    return
                preconditions = {
                    "uid": fleet["metadata"]["uid"],
                    "resourceVersion": fleet["metadata"]["resourceVersion"],
                }
                self._client.delete(FLEETS, *self.key, preconditions=preconditions)
            self.wrote = self.deleted = True

        retry_conflicts(attempt)

    def _scale_to_zero(self, resource: Resource[_Owner], key: Key) -> _Owner | None:
        """Returns the object as it was."""
        before: _Owner | None = None

        def attempt(obj: _Owner | None, maybe_written: bool) -> _Owner | None:
            nonlocal before
            if obj and obj["spec"].get("replicas") and not is_deleting(obj):
                before = obj
                self._client.patch(resource, *key, conditional(obj, _EMPTY))
            elif not maybe_written:
                return obj
            self.wrote = True
            return obj and before

        return read_and_write(lambda: self._client.get(resource, *key), attempt)

    def _read(self) -> Fleet | None:
        fleet = self._client.get(FLEETS, *self.key)
        if fleet and fleet["metadata"]["uid"] != self._before["metadata"]["uid"]:
            raise MusterError(f"{self.title} was created again meanwhile, and the new one is left alone.")
        return fleet

    def _members(self) -> tuple[list[GameServerSet], list[GameServer]]:
        """Finds the Fleet's sets and servers by their owner, as the garbage collector does, and not by label."""
        namespace = self.key[0]
        sets = readiness.sets_of(self._before, self._client.list(GAMESERVER_SETS, namespace))
        self._sets_seen |= {one["metadata"]["uid"]: one for one in sets}
        return sets, readiness.servers_of(self._sets_seen.values(), self._client.list(GAMESERVERS, namespace))
