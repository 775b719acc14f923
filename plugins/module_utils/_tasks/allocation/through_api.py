"""Private. Allocates through the GameServerAllocation API, whichever control plane serves it.

Agones ignores `dryRun` and the fields that Muster adds, so nothing that relies on them is sent to it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ..._kube.client import Client, retry_conflicts
from ..._rules import names
from ..._rules.allocation.api_limits import check_count, check_for_agones, without_muster_fields
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_format import request_as_json
from ..._rules.allocation.request_ids import numbered
from ..._rules.allocation.result import CONTENTION, AllocationResult, AllocationStatus, allocation_result
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.api_errors import ApiError, ConflictError, NotInstalledError
from ..._rules.kube.patches import conditional
from ..._rules.kube.resources import ALLOCATIONS, GAMESERVERS
from ..._rules.kube.shapes import GameServer
from ..._rules.servers import states
from ..._rules.servers.pods.pod_metadata import with_pod_metadata
from .direct import ContentionError, DirectAllocator, ShortageError
from .pod_metadata import apply_pod_metadata
from .waiting import Patience

_DRY_RUN = {"dryRun": "All"}
_FIND_ONLY = _DRY_RUN | {"findOnly": "true"}


@dataclass(frozen=True)
class Answer:
    result: AllocationResult
    is_new: bool


class ApiAllocator:
    def __init__(self, client: Client, request: Request, warn: Callable[[str], None], *, shared_id: bool) -> None:
        self._client = client
        self._request = request
        self._warn = warn
        self._shared_id = shared_id
        self.is_muster = self._ask_who_serves()
        self.answers: list[Answer] = []
        self.unforeseeable = False
        """Set in check mode if a server would be taken from one of several clusters, so we cannot say which."""

    def allocate(self, count: int, patience: Patience) -> None:
        """If this fails partway, `answers` still lists the servers that were taken."""
        check_count(self._request, count)
        if not self.is_muster:
            check_for_agones(self._request, shared_id=self._shared_id)
        if self._client.dry_run and not self._request.policy_selector and (count > 1 or not self.is_muster):
            self._foresee(count)
            return
        # Asking first also finds a missing policy while it is still certain that nothing was allocated.
        ask_first = self._shared_id or (self.is_muster and self._request.policy_selector)
        for request in numbered(self._request, count):
            if ask_first and (earlier := self._post(request, _FIND_ONLY))["state"] == states.ALLOCATED:
                self.answers.append(Answer(earlier, is_new=False))
            elif self._client.dry_run and request.policy_selector:
                self.unforeseeable = True
            else:
                patience.keep_trying(partial(self.take, request, count))

    def _ask_who_serves(self) -> bool:
        try:
            return "musterVersion" in self._client.request("GET", f"/apis/{ALLOCATIONS.api_version}")
        except NotInstalledError:
            raise InvalidError("via", "the cluster does not serve GameServerAllocation; use via=direct") from None

    def _foresee(self, count: int) -> None:
        """Check mode chooses from a listing where the API cannot do the dry run."""
        direct = DirectAllocator(self._client, self._request, self._warn, shared_id=self._shared_id)
        try:
            direct.allocate(count)
        finally:
            self.answers = [Answer(allocation_result(each.server), bool(each.before)) for each in direct.grants]

    def take(self, request: Request, count: int, wait_seconds: int) -> None:
        try:
            status = self._post(replace(request, wait_seconds=wait_seconds), _DRY_RUN if self._client.dry_run else {})
        except ApiError as error:
            if not error.maybe_written:
                raise
            again = f"Run again with request_id={self._request.request_id} to get it, or another."
            advice = again if self.is_muster else "Agones' API cannot say which."
            raise MusterError(f"A server may have been allocated. {advice} {error}", changed=True) from None
        if status["state"] == CONTENTION:
            raise ContentionError("Other writers kept coming first. Try again.")
        if status["state"] != states.ALLOCATED:
            raise ShortageError(f"{len(self.answers)} of the {count} servers asked for could be had.")
        self.answers.append(Answer(status, is_new=True))
        if not self.is_muster and (wanted := request.pod_metadata.as_json()):
            self._put_on_pod(status["gameServerName"], wanted)

    def _post(self, request: Request, query: dict[str, str]) -> AllocationStatus:
        if not self.is_muster:
            request = without_muster_fields(request)
        body = {"apiVersion": ALLOCATIONS.api_version, "kind": ALLOCATIONS.kind, "spec": request_as_json(request)}
        path = ALLOCATIONS.path(request.namespace)
        try:
            reply = self._client.request(
                "POST", path, body, query=query, dry_run=bool(query), repeatable=self.is_muster
            )
        except ConflictError as error:
            raise MusterError(str(error).replace("requestId", "request_id", 1)) from None
        status: AllocationStatus = reply["status"]
        return status

    def _put_on_pod(self, name: str, wanted: dict[str, dict[str, str]]) -> None:
        namespace = self._request.namespace

        def store() -> GameServer | None:
            if (server := self._client.get(GAMESERVERS, namespace, name)) is None:
                return None
            patch = {"metadata": {"annotations": {names.POD_METADATA_ANNOTATION: with_pod_metadata(server, wanted)}}}
            return self._client.patch(GAMESERVERS, namespace, name, conditional(server, patch))

        try:
            if server := retry_conflicts(store):
                apply_pod_metadata(self._client, server)
        except ApiError as error:
            self._warn(f"{name} is allocated, but pod_metadata is not on its Pod. {error}")


class AllocatorsLine:
    """Lets a direct allocation wait at Muster's allocator, where it has its turn and the autoscaler sees it."""

    def __init__(self, client: Client, request: Request, warn: Callable[[str], None]) -> None:
        self.has_allocated = False
        self._client = client
        self._request = request
        self._warn = warn
        self._is_open = True

    def wait(self, seconds: int) -> bool:
        """Whether the request's id has a server now."""
        try:
            if self._is_open:
                allocator = ApiAllocator(self._client, self._request, self._warn, shared_id=False)
                self._is_open = allocator.is_muster
            if self._is_open:
                allocator.take(self._request, 1, seconds)
                self.has_allocated = True
        except ShortageError:
            pass
        except (InvalidError, ApiError) as error:
            self._warn(f"The task waits outside the allocator's line, so no autoscaler sees it. {error}")
            self._is_open = False
        return self.has_allocated
