"""The calls that a studio's own locustfile makes, and tells the audit of."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from muster.loadtest.calls.call_log import Ledger
from muster.loadtest.calls.doors.request import Reply
from muster.loadtest.recording.evidence import Outcome
from muster.loadtest.settings import CALL_TIMEOUT_SECONDS

_POLL_SECONDS = 0.05


class AuditedCall:
    """One request for a server. Before its block ends, say what came of it with one of these methods."""

    def __init__(self) -> None:
        self._reply: Reply | None = None

    def allocated(self, server: str) -> None:
        """The caller was given the GameServer of this name."""
        if not isinstance(server, str) or not server:
            raise ValueError(f"allocated() takes the name of a GameServer, not {server!r:.80}")
        self._reply = Reply(Outcome.ALLOCATED, server)

    def refused(self) -> None:
        """The caller was told that the fleet has no Ready server."""
        self._reply = Reply(Outcome.REFUSED)

    def failed(self, error: object) -> None:
        """The call ended in any other way. The report lists the most frequent errors as text."""
        self._reply = Reply.failure(str(error))


class OwnCalls:
    """This process's part in one run of a studio's locustfile."""

    def __init__(self, ledger: Ledger) -> None:
        self.is_open = True
        self._ledger = ledger
        self._in_flight = 0

    @contextmanager
    def call(self) -> Iterator[AuditedCall]:
        call, ticket = AuditedCall(), self._ledger.begin()
        # This stands if Locust kills the user in mid-call.
        fallback = Reply(Outcome.ABANDONED)
        self._in_flight += 1
        try:
            yield call
            fallback = Reply.failure("the locustfile called none of allocated(), refused() and failed()")
        except Exception as error:
            fallback = Reply.failure(f"{type(error).__name__}: {error}")
            raise
        finally:
            reply = call._reply or fallback
            self._ledger.end(ticket, reply.outcome, reply.server, reply.error)
            self._in_flight -= 1

    def close(self) -> None:
        """Wait for the open calls, because one that is cut short leaks its server."""
        deadline = time.monotonic() + (CALL_TIMEOUT_SECONDS + 5 if self.is_open else 0)
        self.is_open = False
        while self._in_flight and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
