"""Each worker notes its calls, and sends them in batches to the process that audits."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict
from uuid import uuid4

from muster.loadtest.recording.evidence import Call, Outcome


class Entry(NamedTuple):
    """One call, on its worker's clock. It reaches the master as a plain list."""

    ticket: str
    sent: float
    answered: float
    outcome: str
    server: str
    waited: float
    error: str


class Effort(TypedDict):
    """What one step of a capacity search cost one process."""

    step: int
    cpu_percent: float
    queued: int
    """The calls that had to wait for a connection."""
    unsent: int


class Batch(TypedDict):
    run: str
    ledger: str
    clock: float
    calls: list[Entry]
    total: int | None
    """The number of calls in all of this ledger's batches. Only its last batch has it."""
    done: bool
    unsent: int
    problem: str
    effort: Effort | None


class Ledger:
    """One process's calls in one run, on that process's clock."""

    def __init__(self, run: str) -> None:
        self.run = run
        self.done = False
        """Whether all of this process's calls in a burst have been answered."""
        self.unsent = 0
        """Calls that were overdue when the run ended."""
        self.problem = ""
        """Why this process can make no call."""
        self.effort: Effort | None = None
        """That of the last step which this process has finished."""
        self._id = f"{run}-{uuid4().hex[:8]}"
        self._issued = 0
        self._open: dict[str, tuple[float, float]] = {}
        self._unreported: list[Entry] = []

    def begin(self, due: float | None = None) -> str:
        """Note a call that is about to be sent, and return its ticket, which is a unique id."""
        self._issued += 1
        ticket = f"{self._id}-{self._issued}"
        now = time.monotonic()
        self._open[ticket] = now, 0 if due is None else max(now - due, 0)
        return ticket

    def end(self, ticket: str, outcome: Outcome, server: str = "", error: str = "") -> None:
        if ticket in self._open:
            sent, waited = self._open.pop(ticket)
            self._unreported.append(Entry(ticket, sent, time.monotonic(), outcome.value, server, waited, error))

    def batch(self, *, last: bool = False) -> Batch:
        if last:
            for ticket in list(self._open):
                self.end(ticket, Outcome.ABANDONED)
        calls, self._unreported = self._unreported, []
        return {
            "run": self.run,
            "ledger": self._id,
            "clock": time.monotonic(),
            "calls": calls,
            "total": self._issued if last else None,
            "done": self.done or last,
            "unsent": self.unsent,
            "problem": self.problem,
            "effort": self.effort,
        }


@dataclass
class _Account:
    worker: str
    offset: float = float("inf")
    total: int | None = None
    done: bool = False
    unsent: int = 0
    problem: str = ""
    effort: Effort | None = None
    calls: list[Entry] = field(default_factory=list)


class Collector:
    """Every ledger of one run, on this process's clock."""

    def __init__(self, run: str, workers: Iterable[str] = ()) -> None:
        """`workers` are those that were given a part of the load."""
        self.run = run
        self._workers = frozenset(workers)
        self._accounts: dict[str, _Account] = {}

    def receive(self, worker: str, batch: Batch, now: float) -> None:
        if batch["run"] != self.run:
            return
        account = self._accounts.setdefault(batch["ledger"], _Account(worker))
        # Time in transit makes the clocks seem further apart than they are, so the smallest difference is the best.
        account.offset = min(account.offset, now - batch["clock"])
        account.calls += batch["calls"]
        account.done, account.unsent, account.problem = batch["done"], batch["unsent"], batch["problem"]
        account.effort = batch["effort"]
        if batch["total"] is not None:
            account.total = batch["total"]

    def unfinished_workers(self) -> set[str]:
        return {account.worker for account in self._accounts.values() if account.total is None}

    def busy_workers(self) -> frozenset[str]:
        return self._workers - {account.worker for account in self._accounts.values() if account.done}

    def able_workers(self) -> set[str]:
        """Those that have reported for the run, and can still make calls."""
        return {each.worker for each in self._accounts.values() if not each.problem and each.total is None}

    def silent_workers(self) -> frozenset[str]:
        return self._workers - {account.worker for account in self._accounts.values()}

    def efforts(self, step: int) -> list[Effort]:
        return [each.effort for each in self._accounts.values() if each.effort and each.effort["step"] == step]

    def unsent(self) -> int:
        return sum(account.unsent for account in self._accounts.values())

    def calls(self) -> dict[str, Call]:
        return {
            ticket: Call(
                ticket, sent + account.offset, answered + account.offset, Outcome(outcome), server, waited, error
            )
            # The live audit calls this from another thread, while a worker may join.
            for account in list(self._accounts.values())
            for ticket, sent, answered, outcome, server, waited, error in account.calls
        }

    def missing(self) -> list[str]:
        accounts = self._accounts.values()
        short = {account.worker for account in accounts if account.total != len(account.calls)}
        return [f"worker {worker} did not report all of its calls" for worker in sorted(self.silent_workers() | short)]

    def mishaps(self) -> list[str]:
        found = [
            f"worker {each.worker} made no call: {each.problem}" for each in self._accounts.values() if each.problem
        ]
        if unsent := self.unsent():
            found.append(f"{unsent} calls were overdue and never sent, so the load was lower and the latency is higher")
        return found
