"""Private. Allocates by conditional writes to the GameServers themselves, so that no allocator is needed."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..._kube.client import Client
from ..._kube.writes import read_and_write
from ..._rules.allocation.choosing.candidates import Candidates
from ..._rules.allocation.delivery import delivered_patch, is_undelivered
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_ids import fingerprint, is_answer_to, numbered, request_label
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
        self._listed_at = 0.0
        self._nodes_read_at: dict[str, float] = {}
        self.grants: list[Grant] = []

    def allocate(self, count: int) -> None:
        """If this fails partway, `grants` lists the servers that were taken, and another call goes on from there."""
        requests = numbered(self._request, count)
        earlier = {name_of(grant.server): grant for grant in self.grants if grant.before}
        self._read_servers()
        held = self._held = {name_of(server) for request in requests if (server := self._candidates.answer_to(request))}
        on_offer = {name_of(server) for server in self._candidates.ranked(self._request, self._random)}
        if len(held | on_offer) < count:
            answers = filter(None, map(self._candidates.answer_to, requests))
            self.grants = [earlier.get(name_of(server), Grant(server)) for server in answers]
            raise ShortageError(f"{len(held | on_offer)} of the {count} servers asked for can be had; none was taken.")
        self.grants = []
        for request in requests:
            grant = self._take(request, count)
            self.grants.append(earlier.get(name_of(grant.server), grant))

    def _take(self, request: Request, count: int) -> Grant:
        deadline = time.monotonic() + _CONTENTION_SECONDS
        just_listed = False
        while time.monotonic() < deadline:
            if holder := self._candidates.answer_to(request):
                return self._deliver(holder)
            choice = self._choose(request)
            if choice is None and just_listed:
                raise ShortageError(f"Others came first: only {len(self.grants)} of {count} servers could be had.")
            if just_listed := choice is None:
                self._read_servers()
            elif (target := self._agree(request, choice)) and (grant := self._write(request, target)):
                self._spread = max(1, self._spread // 2)
                return grant
        raise ContentionError(f"Other writers came first for {_CONTENTION_SECONDS} seconds. Try again.")

    def _deliver(self, server: GameServer) -> Grant:
        """An allocator may have taken this server for the same id, and marked it when its reply got lost."""
        if not is_undelivered(server):
            return Grant(server)
        return Grant(self._client.patch(GAMESERVERS, *key_of(server), delivered_patch()), server)

    def _choose(self, request: Request) -> GameServer | None:
        taken = self._held | {name_of(grant.server) for grant in self.grants}
        while choice := self._candidates.choose_among_best(request, self._random, self._spread, taken):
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

    def _write(self, request: Request, server: GameServer) -> Grant | None:
        wanted = allocated(server, request, time.time())
        try:
            if not self._client.dry_run:
                wanted = self._client.patch(GAMESERVERS, *key_of(server), allocating_patch(server, wanted))
        except ApiError as error:
            return self._after_failure(request, server, error)
        self._candidates.update(key_of(wanted), wanted)
        return Grant(wanted, server)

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
