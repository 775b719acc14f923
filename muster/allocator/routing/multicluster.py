"""Tries the clusters that a namespace's GameServerAllocationPolicies name, one after another, each once."""

import asyncio
import math
import secrets
import time
from collections import OrderedDict
from dataclasses import replace

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.cluster_order import (
    Destination,
    cluster_order,
    policies_for,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import request_label
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATION_POLICIES
from muster.allocator.calls import ONE_CLUSTER_SECONDS, Mode
from muster.allocator.errors import (
    NOTHING_ALLOCATED,
    AllocationError,
    Code,
    OutOfTimeError,
    UnknownIdError,
    UnsentError,
)
from muster.allocator.routing.leader import BRIEF_PATIENCE_SECONDS, Leader
from muster.allocator.routing.remotes import Remotes
from muster.allocator.turns import Turns
from muster.kube import Cache, Client

MAX_REMEMBERED_IDS = 50_000

_FIND_SECONDS = 10
# After one of these errors, the cluster may have allocated a server anyway.
_IN_DOUBT = (Code.UNKNOWN, Code.DEADLINE_EXCEEDED, Code.UNAVAILABLE, Code.INTERNAL)


class MultiCluster:
    def __init__(self, client: Client, leader: Leader, remotes: Remotes) -> None:
        self.policies = Cache(client, ALLOCATION_POLICIES)
        self._leader = leader
        self._remotes = remotes
        self._turns = Turns()
        # The cluster in which each recent id may have a server. A repeat fails while that cluster cannot be asked.
        self._sent_to: OrderedDict[tuple[str, str], str] = OrderedDict()

    async def allocate(self, request: Request, mode: Mode) -> AllocationResult:
        if mode is Mode.DRY_RUN:
            raise AllocationError(
                Code.INVALID_ARGUMENT, "multiClusterSetting: a dry run covers one cluster; turn it off"
            )
        destinations = await self._destinations(request)
        patient, request = request, replace(request, wait_seconds=0)
        async with self._turns.taken_by(request):
            if request.request_id and (earlier := await self._find_anywhere(request, destinations)):
                return earlier
            if mode is Mode.FIND:
                raise UnknownIdError
            failures = []
            for destination in destinations:
                outcome = await self._try(request, destination)
                if not isinstance(outcome, AllocationError):
                    return outcome
                failures.append(outcome)
            # Every cluster has been asked, so the request waits in the first that only lacked a server.
            full = [
                each
                for each, error in zip(destinations, failures, strict=True)
                if error.code == Code.RESOURCE_EXHAUSTED
            ]
            if full and patient.wait_left(time.monotonic()):
                if not isinstance(outcome := await self._try(patient, full[0]), AllocationError):
                    return outcome
                failures.append(outcome)
        # The caller hears "no server" only if every cluster said so.
        raise next((each for each in reversed(failures) if each.code != Code.RESOURCE_EXHAUSTED), failures[-1])

    async def _destinations(self, request: Request) -> list[Destination]:
        await self.policies.synced.wait()
        policies = policies_for(request, self.policies)
        if destinations := cluster_order(policies, request.request_id or secrets.token_hex(8)):
            return destinations
        message = f"no GameServerAllocationPolicy with a weight above 0 matches in namespace {request.namespace}"
        raise AllocationError(Code.UNKNOWN, message)

    async def _try(self, request: Request, destination: Destination) -> AllocationResult | AllocationError:
        """An error is returned if the next cluster may be tried, and raised if not."""
        self._note(request, destination.name)
        # A request without an id gets one, so that we can ask another cluster about it if the reply is lost.
        named = (
            request
            if request.request_id or not destination.endpoints
            else replace(request, request_id=secrets.token_hex(16))
        )
        outcome = await self._ask(named, destination, Mode.ALLOCATE)
        if isinstance(outcome, AllocationError) and _may_have_allocated(outcome):
            found = await self._ask(named, destination, Mode.FIND, insist=True) if named.request_id else outcome
            if not isinstance(found, AllocationError):
                return found
            # The next cluster would give a second server, unless this one certainly has none for the request.
            is_assured = not request.request_id and str(outcome).endswith(NOTHING_ALLOCATED)
            if found.code != Code.NOT_FOUND and not is_assured:
                raise outcome
        if isinstance(outcome, AllocationError):
            self._note(request, None)
        return outcome

    async def _find_anywhere(self, request: Request, destinations: list[Destination]) -> AllocationResult | None:
        """Ask every cluster whether it has already served this id."""
        outcomes = await asyncio.gather(*(self._ask(request, each, Mode.FIND) for each in destinations))
        sent_to = self._sent_to.get(_key(request))
        for outcome in outcomes:
            if not isinstance(outcome, AllocationError):
                return outcome
        for destination, outcome in zip(destinations, outcomes, strict=True):
            assert isinstance(outcome, AllocationError)
            # Agones' allocator has no Find, and keeps no ids.
            unknown = outcome.code not in (Code.NOT_FOUND, Code.UNIMPLEMENTED)
            if outcome.code == Code.ALREADY_EXISTS or (unknown and destination.name == sent_to):
                raise outcome
        return None

    async def _ask(
        self, request: Request, destination: Destination, mode: Mode, *, insist: bool = False
    ) -> AllocationResult | AllocationError:
        there = replace(request, namespace=destination.namespace, policy_selector=None)
        if request.wait_seconds:
            now = time.monotonic()
            left = math.ceil(request.wait_left(now)) if mode is Mode.ALLOCATE else 0
            there = replace(there, wait_seconds=left, arrived=now)
        try:
            if destination.endpoints:
                return await self._remotes.call(request.namespace, destination, there, mode, insist=insist)
            return await self._ask_this_cluster(there, mode)
        except AllocationError as error:
            return error

    async def _ask_this_cluster(self, request: Request, mode: Mode) -> AllocationResult:
        seconds = request.wait_seconds + ONE_CLUSTER_SECONDS if mode is Mode.ALLOCATE else _FIND_SECONDS
        try:
            async with asyncio.timeout(seconds):
                return await self._leader.allocate(request, mode, BRIEF_PATIENCE_SECONDS)
        except TimeoutError:
            raise OutOfTimeError(seconds) from None

    def _note(self, request: Request, cluster: str | None) -> None:
        if request.request_id:
            self._sent_to.pop(_key(request), None)
            if cluster is not None:
                self._sent_to[_key(request)] = cluster
            if len(self._sent_to) > MAX_REMEMBERED_IDS:
                self._sent_to.popitem(last=False)


def _may_have_allocated(error: AllocationError) -> bool:
    return error.code in _IN_DOUBT and not isinstance(error, UnsentError)


def _key(request: Request) -> tuple[str, str]:
    return request.namespace, request_label(request.request_id)
