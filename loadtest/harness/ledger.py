"""Calls are noted where they are made, and sent in batches to the process that audits."""

import time
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from ansible_collections.muster.agones.plugins.module_utils._rules.objects import Json
from loadtest.harness.evidence import Call, Outcome


class Ledger:
    """One process's calls in one run, on that process's clock."""

    def __init__(self, run: str) -> None:
        self.run = run
        self._id = uuid4().hex[:12]
        self._issued = 0
        self._open: dict[str, float] = {}
        self._unsent: list[list[Any]] = []

    def begin(self) -> str:
        """Gives the ticket of a call that is about to be sent."""
        self._issued += 1
        ticket = f"{self._id}-{self._issued}"
        self._open[ticket] = time.monotonic()
        return ticket

    def end(self, ticket: str, outcome: Outcome, server: str = "") -> None:
        if ticket in self._open:
            self._unsent.append([ticket, self._open.pop(ticket), time.monotonic(), outcome.value, server])

    def batch(self, *, last: bool = False) -> Json:
        if last:
            for ticket in list(self._open):
                self.end(ticket, Outcome.ABANDONED)
        calls, self._unsent = self._unsent, []
        total = self._issued if last else None
        return {"run": self.run, "ledger": self._id, "clock": time.monotonic(), "calls": calls, "total": total}


@dataclass
class _Account:
    worker: str
    offset: float = float("inf")
    total: int | None = None
    calls: list[list[Any]] = field(default_factory=list)


class Collector:
    """Every ledger of one run, on this process's clock."""

    def __init__(self, run: str) -> None:
        self.run = run
        self._accounts: dict[str, _Account] = {}

    def receive(self, worker: str, batch: Json, now: float) -> None:
        if batch["run"] != self.run:
            return
        account = self._accounts.setdefault(batch["ledger"], _Account(worker))
        # Each batch overstates the difference between the clocks by its time in transit, so the least is the best.
        account.offset = min(account.offset, now - batch["clock"])
        account.calls += batch["calls"]
        if batch["total"] is not None:
            account.total = batch["total"]

    def unfinished_workers(self) -> set[str]:
        return {account.worker for account in self._accounts.values() if account.total is None}

    def calls(self) -> dict[str, Call]:
        return {
            ticket: Call(ticket, sent + account.offset, answered + account.offset, Outcome(outcome), server)
            for account in self._accounts.values()
            for ticket, sent, answered, outcome, server in account.calls
        }

    def missing(self) -> list[str]:
        return [
            f"worker {account.worker} did not report all of its calls"
            for account in self._accounts.values()
            if account.total != len(account.calls)
        ]
