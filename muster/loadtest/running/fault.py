"""Causes one of the sandbox's faults during a run, and notes what it may have destroyed."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gevent.event import Event

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import BROKEN
from muster.loadtest.audit.timeline import allocations_of
from muster.loadtest.recording.evidence import Call, Damage, Window
from muster.loadtest.settings import FaultOrder
from muster.sandbox import sites
from muster.sandbox.errors import SandboxError
from muster.sandbox.faults.client import FaultClient
from muster.sandbox.faults.request import Kind, Request
from muster.sandbox.state import Folder

_POLL_SECONDS = 0.1


class RunFault:
    def __init__(self, order: FaultOrder, server: str, hosts: Sequence[str]) -> None:
        """Refuses unless the API `server` and the allocators at `hosts` are the sandbox's. It calls none of them."""
        self.marks: list[tuple[float, str]] = []
        self.damage: Damage | None = None
        self.onset: str | None = None
        self.outcome: str | None = None
        self._order = order
        self._problem = f"the run ended before the fault {order.kind} began: run for longer than --fault-after"
        self._stopped = Event()
        if not (path := os.environ.get(sites.VARIABLE)):
            raise InvalidError("--fault", f"acts only on a sandbox; name one in {sites.VARIABLE}")
        with _as_bad_option():
            folder = Folder(Path(path))
            self._client = FaultClient(folder)
            state = folder.load()
        if not state or server.rstrip("/") != state.server:
            raise InvalidError("--fault", f"acts only on the sandbox in {path}, and the cluster at {server} is another")
        if not set(hosts) <= set(state.allocator_urls):
            known = ", ".join(state.allocator_urls) or "none"
            raise InvalidError("--fault", f"needs --host to name only allocators of the sandbox, which has: {known}")
        self._has_real_games = state.nodes != "simulated"

    def prepare(self) -> None:
        """Some faults first restart the services, which must not happen under load."""
        with _as_bad_option():
            self._client.prepare([self._order.kind])

    def play(self, fleet: Fleet, first_allocation: Event) -> None:
        """End it with `stop`. Killing its greenlet would lose the count of what the fault did."""
        order = self._order
        while not first_allocation.wait(_POLL_SECONDS):
            if self._stopped.is_set():
                return
        if self._stopped.wait(order.after):
            return
        asked = time.monotonic()
        try:
            request = Request(order.kind, *key_of(fleet), replies=order.replies, delay=order.delay)
            with self._client.begin(request) as fault:
                began, self.onset = time.monotonic(), fault.description
                self.marks.append((began, f"{order.kind} begins"))
                # A crash is over at once.
                if order.kind is not Kind.GAME_CRASHES:
                    self._stopped.wait(order.seconds)
                    self.marks.append((time.monotonic(), f"{order.kind} ends"))
            outcome = fault.heal()
        except SandboxError as error:
            self._problem = f"the fault {order.kind} went wrong: {error}"
            return
        self.outcome = outcome.description
        self._problem = "" if outcome.had_effect else f"the fault {order.kind} had no effect: {outcome.description}"
        self.damage = Damage(
            asked=asked,
            began=began,
            healed=time.monotonic(),
            server=fault.server,
            node=fault.node if self._ends_matches_on_its_node(fleet) else "",
            lost_replies=outcome.count if order.kind is Kind.REPLY_LOST else 0,
            killed_allocator=order.kind is Kind.ALLOCATOR_KILLED,
        )

    def stop(self) -> None:
        self._stopped.set()

    def mishaps(self, calls: Sequence[Call], windows: Sequence[Window]) -> list[str]:
        """A run proves nothing about a fault that its load never met."""
        if self._problem or not (damage := self.damage):
            return [self._problem]
        if damage.server:
            seen = [history for window in windows for history in window.histories if history.name == damage.server]
            is_felt = any(each.state in BROKEN or each.leaving for history in seen for each in history.sightings)
            return [] if is_felt else [f"the fault had no effect: {damage.server} was still running at the end"]
        spans = [(call.sent, call.answered) for call in calls]
        spans = spans or [(each.seen, each.seen) for window in windows for each in allocations_of(window)]
        if damage.lost_replies or any(start <= damage.healed and damage.asked <= end for start, end in spans):
            return []
        return [f"the fault {self._order.kind} had no effect on the load: no call was seen while it lasted"]

    def _ends_matches_on_its_node(self, fleet: Fleet) -> bool:
        if self._order.kind is Kind.NODE_DRAINED:
            return dig(fleet, "spec", "template", "spec", "eviction", "safe") in ("Always", "OnUpgrade")
        # A real game on a dead node misses its health pings. A simulated one has none, so its match must survive.
        return self._order.kind is Kind.NODE_DIES and self._has_real_games


@contextmanager
def _as_bad_option() -> Iterator[None]:
    try:
        yield
    except SandboxError as error:
        raise InvalidError("--fault", str(error)) from error
