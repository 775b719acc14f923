"""A request that may be served by any cluster that a GameServerAllocationPolicy names."""

import asyncio
import secrets
from collections import OrderedDict
from dataclasses import replace

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.cluster_order import (
    Destination,
    cluster_order,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import request_label
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, labels_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATION_POLICIES
from muster.allocator.calls import Allocate, Mode
from muster.allocator.errors import AllocationError, Code, UnsentError
from muster.allocator.routing.remotes import Remotes
from muster.allocator.turns import Turns
from muster.kube import Cache, Client

MAX_REMEMBERED_IDS = 50_000

# After these, the cluster may have allocated all the same.
_NO_VERDICT = (Code.UNKNOWN, Code.DEADLINE_EXCEEDED, Code.UNAVAILABLE, Code.INTERNAL)


class MultiCluster:
    def __init__(self, client: Client, remotes: Remotes) -> None:
        self.policies = Cache(client, ALLOCATION_POLICIES)
        self._remotes = remotes
        self._turns = Turns()
        # Where each recent id may have a server. It decides only what to do when that cluster cannot be asked.
        self._sent_to: OrderedDict[tuple[str, str], str] = OrderedDict()

    async def allocate(self, request: Request, mode: Mode, locally: Allocate) -> Json:
        if mode is Mode.DRY_RUN:
            raise AllocationError(
                Code.INVALID_ARGUMENT, "multiClusterSetting: a dry run covers one cluster; turn it off"
            )
        destinations = await self._destinations(request)
        async with self._turns.taken_by(request):
            if request.request_id and (earlier := await self._find_anywhere(request, destinations, locally)):
                return earlier
            if mode is Mode.FIND:
                raise AllocationError(Code.NOT_FOUND, "no server has this requestId")
            failures = []
            for destination in destinations:
                outcome = await self._try(request, destination, locally)
                if not isinstance(outcome, AllocationError):
                    return outcome
                failures.append(outcome)
        # "No capacity" only if every cluster said so.
        raise next((each for each in reversed(failures) if each.code != Code.RESOURCE_EXHAUSTED), failures[-1])

    async def _destinations(self, request: Request) -> list[Destination]:
        await self.policies.synced.wait()
        selector = request.policy_selector
        policies = [
            policy
            for policy in self.policies
            if policy["metadata"]["namespace"] == request.namespace and selector and selector.matches(labels_of(policy))
        ]
        if destinations := cluster_order(policies, request.request_id or secrets.token_hex(8)):
            return destinations
        message = f"no GameServerAllocationPolicy with a weight above 0 matches in namespace {request.namespace}"
        raise AllocationError(Code.UNKNOWN, message)

    async def _try(self, request: Request, destination: Destination, locally: Allocate) -> Json | AllocationError:
        """An error is returned if the next cluster may be tried, and raised if not."""
        self._note(request, destination.name)
        # With an id of our own we can still ask what became of a call whose reply was lost.
        named = (
            request
            if request.request_id or not destination.endpoints
            else replace(request, request_id=secrets.token_hex(16))
        )
        outcome = await self._ask(named, destination, Mode.ALLOCATE, locally)
        if (
            isinstance(outcome, AllocationError)
            and outcome.code in _NO_VERDICT
            and not isinstance(outcome, UnsentError)
        ):
            found = (
                await self._ask(named, destination, Mode.FIND, locally, insist=True) if named.request_id else outcome
            )
            if not isinstance(found, AllocationError):
                return found
            if found.code != Code.NOT_FOUND and request.request_id:
                raise outcome
        if isinstance(outcome, AllocationError):
            self._note(request, None)
        return outcome

    async def _find_anywhere(self, request: Request, destinations: list[Destination], locally: Allocate) -> Json | None:
        outcomes = await asyncio.gather(*(self._ask(request, each, Mode.FIND, locally) for each in destinations))
        sent_to = self._sent_to.get(_key(request))
        for outcome in outcomes:
            if not isinstance(outcome, AllocationError):
                return outcome
        for destination, outcome in zip(destinations, outcomes, strict=True):
            assert isinstance(outcome, AllocationError)
            # Upstream's allocator has no Find, and keeps no ids.
            unknown = outcome.code not in (Code.NOT_FOUND, Code.UNIMPLEMENTED)
            if outcome.code == Code.ALREADY_EXISTS or (unknown and destination.name == sent_to):
                raise outcome
        return None

    async def _ask(
        self, request: Request, destination: Destination, mode: Mode, locally: Allocate, *, insist: bool = False
    ) -> Json | AllocationError:
        there = replace(request, namespace=destination.namespace, policy_selector=None)
        try:
            if destination.endpoints:
                return await self._remotes.call(request.namespace, destination, there, mode, insist=insist)
            return await locally(there, mode)
        except AllocationError as error:
            return error

    def _note(self, request: Request, cluster: str | None) -> None:
        if request.request_id:
            self._sent_to.pop(_key(request), None)
            if cluster is not None:
                self._sent_to[_key(request)] = cluster
            if len(self._sent_to) > MAX_REMEMBERED_IDS:
                self._sent_to.popitem(last=False)


def _key(request: Request) -> tuple[str, str]:
    return request.namespace, request_label(request.request_id)
