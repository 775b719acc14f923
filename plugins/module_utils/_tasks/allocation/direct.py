"""Private. Allocates by conditional writes to the GameServers themselves, so that no allocator is needed."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..._kube.client import Client, in_parallel
from ..._kube.writes import read_and_write
from ..._rules.allocation.choosing.candidates import Candidates
from ..._rules.allocation.delivery import delivered_patch, is_undelivered
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_ids import fingerprint, is_answer_to, numbered, request_label, request_labels_of
from ..._rules.allocation.write import allocated, allocating_patch
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.api_errors import ApiError, ConflictError, ForbiddenError, NotFoundError
from ..._rules.kube.objects import key_of, name_of
from ..._rules.kube.resources import GAMESERVERS, PODS
from ..._rules.kube.shapes import GameServer, Pod
from ..._rules.servers.pods.pod_metadata import pod_metadata_patch
from ..._rules.servers.states import node_of
from .candidates import read_candidates, read_node_again
from .claims import move_claim, read_claim

_CONTENTION_SECONDS = 60
_MAX_SPREAD = 4096
# A large count or a busy fleet keeps a task going for a minute, and a node may fail meanwhile.
_NODE_TRUST_SECONDS = 2
_TAKEN_TOGETHER = 64


class ShortageError(MusterError):
    """Too few servers match."""


class ContentionError(MusterError):
    """Servers match, but other writers kept coming first."""


@dataclass(frozen=True)
class Grant:
    server: GameServer
    before: GameServer | None = None
    """The server before this run's write. It is None if the request had this server already."""


class DirectAllocator:
    """The request must have an id, so that a write whose reply is lost can be recognised.

    `shared_id` says that the user chose the id, so other runs may be using it at this moment.
    """

    def __init__(self, client: Client, request: Request, warn: Callable[[str], None], *, shared_id: bool) -> None:
        self._client = client
        self._request = request
        self._warn = warn
        self._claiming = shared_id and not client.dry_run
        self._random = random.Random()
        self._candidates = Candidates()
        # Rivals that pack all want the same server, so each lost race widens the choice to more of the best.
        self._spread = 1
        self._held: set[str] = set()
        self._own_labels: set[str] = set()
        self._granted: dict[str, Grant] = {}
        self._listed_at = 0.0
        self._nodes_read_at: dict[str, float] = {}
        self.grants: list[Grant] = []

    def allocate(self, count: int) -> None:
        """If this fails partway, `grants` lists the servers that were taken, and another call goes on from there."""
        requests = numbered(self._request, count)
        self._own_labels = {request_label(request.request_id) for request in requests}
        earlier = {name_of(grant.server): grant for grant in self.grants if grant.before}
        self._read_servers()
        held = self._held = {name_of(server) for request in requests if (server := self._candidates.answer_to(request))}
        on_offer = {name_of(server) for server in self._candidates.ranked(self._request, self._random)}
        if len(held | on_offer) < count:
            answers = filter(None, map(self._candidates.answer_to, requests))
            self.grants = [earlier.get(name_of(server), Grant(server)) for server in answers]
            raise ShortageError(f"{len(held | on_offer)} of the {count} servers asked for can be had; none was taken.")
        self._granted = {}
        try:
            # The first id is the user's own, and takes more checking than those that follow from it.
            self._grant(requests[0], self._take(requests[0], count))
            for start in range(1, count, _TAKEN_TOGETHER):
                self._take_together(group := requests[start : start + _TAKEN_TOGETHER])
                for request in group:
                    if request.request_id not in self._granted:
                        self._grant(request, self._take(request, count))
        finally:
            grants = filter(None, (self._granted.get(request.request_id) for request in requests))
            self.grants = [earlier.get(name_of(grant.server), grant) for grant in grants]

    def _grant(self, request: Request, grant: Grant) -> None:
        self._granted[request.request_id] = grant
        self._held.add(name_of(grant.server))

    def _take_together(self, requests: list[Request]) -> None:
        """One try for each, in parallel. A request that meets another writer is left for `_take`."""
        plan: dict[str, tuple[Request, GameServer]] = {}
        for request in requests:
            if not self._candidates.answer_to(request) and (choice := self._choose(request)):
                plan[name_of(choice)] = request, choice
                self._held.add(name_of(choice))
        self._held.difference_update(plan)
        stale_at, failed = time.monotonic() + _NODE_TRUST_SECONDS, threading.Event()

        def attempt(request: Request, choice: GameServer) -> GameServer | MusterError | None:
            if failed.is_set() or time.monotonic() > stale_at or not self._claims_at_once(request, choice):
                return None
            if isinstance(outcome := self._send(request, choice), MusterError):
                failed.set()
            return outcome

        errors: list[MusterError] = []
        outcomes = in_parallel(lambda planned: attempt(*planned), plan.values())
        # Every outcome is looked at before any is raised, so that the task reports all that it has taken.
        for (request, choice), outcome in zip(plan.values(), outcomes, strict=True):
            try:
                if outcome and (grant := self._conclude(request, choice, outcome)):
                    self._grant(request, grant)
            except MusterError as error:
                errors.append(error)
        if errors:
            # One that says what may have been allocated comes first.
            raise min(errors, key=lambda error: isinstance(error, ApiError))

    def _claims_at_once(self, request: Request, choice: GameServer) -> bool:
        """It fails if the id has a claim already. `_agree` then reads that, and also reports any error."""
        try:
            return not self._claiming or move_claim(self._client, request, None, choice)
        except MusterError:
            return False

    def _take(self, request: Request, count: int) -> Grant:
        deadline = time.monotonic() + _CONTENTION_SECONDS
        just_listed = False
        while time.monotonic() < deadline:
            if holder := self._candidates.answer_to(request):
                return self._deliver(holder)
            choice = self._choose(request)
            if choice is None and just_listed:
                raise ShortageError(f"Others came first: only {len(self._granted)} of {count} servers could be had.")
            if just_listed := choice is None:
                self._read_servers()
            elif (target := self._agree(request, choice)) and (
                grant := self._conclude(request, target, self._send(request, target))
            ):
                return grant
        raise ContentionError(f"Other writers came first for {_CONTENTION_SECONDS} seconds. Try again.")

    def _deliver(self, server: GameServer) -> Grant:
        """An allocator may have taken this server for the same id, and marked it when its reply got lost."""
        if not is_undelivered(server):
            return Grant(server)
        return Grant(self._client.patch(GAMESERVERS, *key_of(server), delivered_patch()), server)

    def _choose(self, request: Request) -> GameServer | None:
        while choice := self._candidates.choose_among_best(request, self._random, self._spread, self._held):
            # Another run with our id may have taken a shared server for a number that we have not come to yet.
            if self._own_labels.intersection(request_labels_of(choice)):
                self._held.add(name_of(choice))
                continue
            self._keep_node_current(node_of(choice))
            if not self._candidates.is_withheld(key_of(choice)):
                break
        return choice

    def _keep_node_current(self, name: str) -> None:
        if time.monotonic() - max(self._listed_at, self._nodes_read_at.get(name, 0)) > _NODE_TRUST_SECONDS:
            read_node_again(self._client, self._candidates, name)
            self._nodes_read_at[name] = time.monotonic()

    def _agree(self, request: Request, choice: GameServer) -> GameServer | None:
        """The server that every run with this id writes to, or None if another run acted and we must look again."""
        if not self._claiming:
            return choice
        try:
            claim = read_claim(self._client, request)
            if claim and (claimed := self._reread(claim.server_name)):
                if is_answer_to(claimed, request):
                    return None
                if claim.is_open_on(claimed):
                    if claim.fingerprint != fingerprint(request):
                        raise InvalidError("request_id", "is in use for a different request; use a new id")
                    return claimed
            if not move_claim(self._client, request, claim, choice):
                return None
        except ForbiddenError as error:
            self._warn(f"Runs with this request_id at the same moment may get different servers. {error}")
            self._claiming = False
        # The allocator service makes no claim, and may have served this id since the list was read. Checking makes
        # the API server scan the namespace, so we check only the user's own id, not the numbered ones.
        if request is not self._request:
            return choice
        holders = self._client.list(GAMESERVERS, request.namespace, labels=request_label(request.request_id))
        for server in holders:
            self._candidates.update(key_of(server), server)
        return None if self._candidates.answer_to(request) else choice

    def _send(self, request: Request, server: GameServer) -> GameServer | MusterError:
        try:
            wanted = allocated(server, request, time.time())
            if self._client.dry_run:
                return wanted
            return self._client.patch(GAMESERVERS, *key_of(server), allocating_patch(server, wanted))
        except MusterError as error:
            return error

    def _conclude(self, request: Request, server: GameServer, outcome: GameServer | MusterError) -> Grant | None:
        if isinstance(outcome, ApiError):
            return self._after_failure(request, server, outcome)
        if isinstance(outcome, MusterError):
            raise outcome
        self._candidates.update(key_of(outcome), outcome)
        self._spread = max(1, self._spread // 2)
        return Grant(outcome, server)

    def _after_failure(self, request: Request, server: GameServer, error: ApiError) -> Grant | None:
        lost = isinstance(error, ConflictError | NotFoundError)
        if not lost and not error.maybe_written:
            raise error
        try:
            current = self._reread(name_of(server))
        except ApiError:
            if not error.maybe_written:
                raise
            current, lost = None, False
        if current and is_answer_to(current, request):
            return Grant(current, server if error.maybe_written else None)
        if not lost:
            advice = f"Run again with request_id={self._request.request_id} to get it, or another."
            raise MusterError(f"{name_of(server)} may have been allocated. {advice} {error}", changed=True)
        if current and request.selects(current):
            # It still matches, as a shared server does. Try it again, so that it fills up before another is opened.
            time.sleep(self._random.uniform(0, 0.05))
        else:
            self._spread = min(self._spread * 4, _MAX_SPREAD)
        return None

    def _reread(self, name: str) -> GameServer | None:
        server = self._client.get(GAMESERVERS, self._request.namespace, name)
        self._candidates.update((self._request.namespace, name), server)
        return server

    def _read_servers(self) -> None:
        self._candidates = read_candidates(self._client, self._request)
        self._listed_at = time.monotonic()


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
