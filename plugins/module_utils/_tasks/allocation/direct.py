"""Private. Allocates by conditional writes to the GameServers themselves, so that no allocator is needed."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._kube.client import Client, in_parallel
from ..._rules.allocation.delivery import delivered_patch, is_undelivered
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_ids import is_answer_to, numbered
from ..._rules.allocation.write import allocated, allocating_patch
from ..._rules.errors import MusterError
from ..._rules.kube.api_errors import ApiError, ConflictError, NotFoundError
from ..._rules.kube.objects import key_of, name_of
from ..._rules.kube.resources import GAMESERVERS
from ..._rules.kube.shapes import GameServer
from .claims import Claims
from .stock import NODE_TRUST_SECONDS, Stock

_CONTENTION_SECONDS = 60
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
        self._claims = Claims(client, request, warn, is_needed=shared_id and not client.dry_run)
        self.grants: list[Grant] = []

    def allocate(self, count: int) -> None:
        """If this fails partway, `grants` lists the servers that were taken, and another call goes on from there."""
        requests = numbered(self._request, count)
        earlier = {name_of(grant.server): grant for grant in self.grants if grant.before}
        stock = Stock(self._client, requests)
        if (obtainable := stock.obtainable()) < count:
            answers = filter(None, map(stock.answer_to, requests))
            self.grants = [earlier.get(name_of(server), Grant(server)) for server in answers]
            raise ShortageError(f"{obtainable} of the {count} servers asked for can be had; none was taken.")
        taking = _Taking(self._client, requests, stock, self._claims)
        try:
            taking.run()
        finally:
            self.grants = [earlier.get(name_of(grant.server), grant) for grant in taking.grants]


class _Taking:
    """One try at getting a server for each of `requests`."""

    def __init__(self, client: Client, requests: Sequence[Request], stock: Stock, claims: Claims) -> None:
        self._client = client
        self._requests = requests
        self._stock = stock
        self._claims = claims
        self._granted: dict[str, Grant] = {}

    @property
    def grants(self) -> list[Grant]:
        return [grant for request in self._requests if (grant := self._granted.get(request.request_id))]

    def run(self) -> None:
        # The first id is the user's own, and takes more checking than those that follow from it.
        self._grant(self._requests[0], self._take(self._requests[0]))
        for start in range(1, len(self._requests), _TAKEN_TOGETHER):
            self._take_together(group := self._requests[start : start + _TAKEN_TOGETHER])
            for request in group:
                if request.request_id not in self._granted:
                    self._grant(request, self._take(request))

    def _grant(self, request: Request, grant: Grant) -> None:
        self._granted[request.request_id] = grant
        self._stock.hold(grant.server)

    def _take_together(self, requests: Sequence[Request]) -> None:
        """One try for each, in parallel. A request that meets another writer is left for `_take`."""
        plan = self._stock.choose_for_each(requests)
        stale_at, failed = time.monotonic() + NODE_TRUST_SECONDS, threading.Event()

        def attempt(request: Request, choice: GameServer) -> GameServer | MusterError | None:
            if failed.is_set() or time.monotonic() > stale_at or not self._claims.make_at_once(request, choice):
                return None
            if isinstance(outcome := self._send(request, choice), MusterError):
                failed.set()
            return outcome

        errors: list[MusterError] = []
        outcomes = in_parallel(lambda planned: attempt(*planned), plan)
        # Every outcome is looked at before any is raised, so that the task reports all that it has taken.
        for (request, choice), outcome in zip(plan, outcomes, strict=True):
            try:
                if outcome and (grant := self._conclude(request, choice, outcome)):
                    self._grant(request, grant)
            except MusterError as error:
                errors.append(error)
        if errors:
            # One that says what may have been allocated comes first.
            raise min(errors, key=lambda error: isinstance(error, ApiError))

    def _take(self, request: Request) -> Grant:
        deadline = time.monotonic() + _CONTENTION_SECONDS
        just_listed = False
        while time.monotonic() < deadline:
            if holder := self._stock.answer_to(request):
                return self._deliver(holder)
            choice = self._stock.choose(request)
            if choice is None and just_listed:
                taken, count = len(self._granted), len(self._requests)
                raise ShortageError(f"Others came first: only {taken} of {count} servers could be had.")
            if just_listed := choice is None:
                self._stock.list_again()
            elif (target := self._claims.agree(request, choice, self._stock)) and (
                grant := self._conclude(request, target, self._send(request, target))
            ):
                return grant
        raise ContentionError(f"Other writers came first for {_CONTENTION_SECONDS} seconds. Try again.")

    def _deliver(self, server: GameServer) -> Grant:
        """An allocator may have taken this server for the same id, and marked it when its reply got lost."""
        if not is_undelivered(server):
            return Grant(server)
        return Grant(self._client.patch(GAMESERVERS, *key_of(server), delivered_patch()), server)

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
        self._stock.take_in(outcome)
        self._stock.won_a_race()
        return Grant(outcome, server)

    def _after_failure(self, request: Request, server: GameServer, error: ApiError) -> Grant | None:
        lost = isinstance(error, ConflictError | NotFoundError)
        if not lost and not error.maybe_written:
            raise error
        try:
            current = self._stock.reread(name_of(server))
        except ApiError:
            if not error.maybe_written:
                raise
            current, lost = None, False
        if current and is_answer_to(current, request):
            return Grant(current, server if error.maybe_written else None)
        if not lost:
            advice = f"Run again with request_id={self._requests[0].request_id} to get it, or another."
            raise MusterError(f"{name_of(server)} may have been allocated. {advice} {error}", changed=True)
        if current and request.selects(current):
            # It still matches, as a shared server does. Try it again, so that it fills up before another is opened.
            time.sleep(random.uniform(0, 0.05))
        else:
            self._stock.lost_a_race()
        return None
