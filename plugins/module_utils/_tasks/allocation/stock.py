"""Private. What one run knows of the servers, and its choice among them."""

from __future__ import annotations

import random
import time
from collections.abc import Sequence

from ..._kube.client import Client
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_ids import request_label, request_labels_of
from ..._rules.kube.objects import key_of, name_of
from ..._rules.kube.resources import GAMESERVERS
from ..._rules.kube.shapes import GameServer
from ..._rules.servers.states import node_of
from .candidates import read_candidates, read_node_again

# A large count or a busy fleet keeps a task going for a minute, and a node may fail meanwhile.
NODE_TRUST_SECONDS = 2
_MAX_SPREAD = 4096


class Stock:
    """`requests` are the numbered forms of one request. No two of them are given the same server."""

    def __init__(self, client: Client, requests: Sequence[Request]) -> None:
        self._client = client
        self._request = requests[0]
        self._own_labels = {request_label(request.request_id) for request in requests}
        self._random = random.Random()
        # Rivals that pack all want the same server, so each lost race widens the choice to more of the best.
        self._spread = 1
        self._nodes_read_at: dict[str, float] = {}
        self.list_again()
        self._held = {name_of(server) for server in map(self.answer_to, requests) if server}

    def list_again(self) -> None:
        self._candidates = read_candidates(self._client, self._request)
        self._listed_at = time.monotonic()

    def reread(self, name: str) -> GameServer | None:
        server = self._client.get(GAMESERVERS, self._request.namespace, name)
        self._candidates.update((self._request.namespace, name), server)
        return server

    def take_in(self, server: GameServer) -> None:
        self._candidates.update(key_of(server), server)

    def answer_to(self, request: Request) -> GameServer | None:
        return self._candidates.answer_to(request)

    def obtainable(self) -> int:
        """How many servers the run has already or could take."""
        return len(self._held.union(map(name_of, self._candidates.ranked(self._request, self._random))))

    def hold(self, server: GameServer) -> None:
        """It is not chosen again, even if it is shared and still matches."""
        self._held.add(name_of(server))

    def choose(self, request: Request) -> GameServer | None:
        while choice := self._candidates.choose_among_best(request, self._random, self._spread, self._held):
            # Another run with our id may have taken a shared server for a number that we have not come to yet.
            if self._own_labels.intersection(request_labels_of(choice)):
                self.hold(choice)
                continue
            self._keep_node_current(node_of(choice))
            if not self._candidates.is_withheld(key_of(choice)):
                break
        return choice

    def choose_for_each(self, requests: Sequence[Request]) -> list[tuple[Request, GameServer]]:
        """A different server for each request that has none, as far as there are any."""
        plan = []
        for request in requests:
            if not self.answer_to(request) and (choice := self.choose(request)):
                plan.append((request, choice))
                self.hold(choice)
        self._held.difference_update(name_of(choice) for _request, choice in plan)
        return plan

    def won_a_race(self) -> None:
        self._spread = max(1, self._spread // 2)

    def lost_a_race(self) -> None:
        self._spread = min(self._spread * 4, _MAX_SPREAD)

    def _keep_node_current(self, name: str) -> None:
        if time.monotonic() - max(self._listed_at, self._nodes_read_at.get(name, 0)) > NODE_TRUST_SECONDS:
            read_node_again(self._client, self._candidates, name)
            self._nodes_read_at[name] = time.monotonic()
