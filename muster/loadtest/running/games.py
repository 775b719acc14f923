"""Stands in for the games. It ends the run's own matches, and no others, with the write that a sidecar would make."""

from collections import Counter

import gevent
from gevent.pool import Group, Pool

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client, retry_conflicts
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError, NotFoundError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    is_deleting,
    key_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.names import LAST_ALLOCATED_ANNOTATION
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.loadtest.recording.evidence import MATCH_LABEL, TICKET_ANNOTATION

_PARALLEL_WRITES = 32
# Whoever gets the server next must not look like one of this test's callers.
_UNMARKED = {"labels": {MATCH_LABEL: None}, "annotations": {TICKET_ANNOTATION: None}}


class Games:
    def __init__(self, client: Client, run: str, hold_seconds: float, reuse_percent: float) -> None:
        self.ended: set[str] = set()
        """The tickets of the matches that it ended, or may have."""
        self.ending: set[str] = set()
        """Those of the matches that it is ending now. The watch may show such a write before its answer comes."""
        self._client = client
        self._run = run
        self._hold_seconds = hold_seconds
        self._reuse_percent = reuse_percent
        self._known: set[str] = set()
        self._running: dict[str, GameServer] = {}
        self._with_strangers: set[str] = set()
        self._errors: Counter[str] = Counter()
        self._waiting, self._writing = Group(), Pool(_PARALLEL_WRITES)

    def notice(self, server: GameServer) -> None:
        """Notes whether this run started the server's match.

        Each call writes its own ticket into an annotation. It outlasts the match, so only its first sighting counts.
        """
        uid, ticket = server["metadata"]["uid"], annotations_of(server).get(TICKET_ANNOTATION, "")
        if not _match_of(server):
            self._running.pop(uid, None)
            self._with_strangers.discard(uid)
        elif uid in self._with_strangers or ticket in self._known or not ticket.startswith(f"{self._run}-"):
            # Taking a seat beside someone else does not make their match ours.
            if uid not in self._running or _match_of(server) != _match_of(self._running[uid]):
                self._running.pop(uid, None)
                self._with_strangers.add(uid)
        else:
            # This spreads the reused servers evenly over the run, starting with the first.
            reuse = len(self._known) * self._reuse_percent % 100 < self._reuse_percent
            self._known.add(ticket)
            self._running[uid] = server
            if self._hold_seconds:
                self._waiting.spawn(self._play, server, reuse)

    @property
    def is_idle(self) -> bool:
        return not self._running

    def finish(self) -> list[str]:
        """Stop ending matches, and return any problems. The matches that are still running are left alone."""
        self._hold_seconds = 0
        self._waiting.kill()
        self._writing.join()
        return self._take_errors()

    def shut_down_all(self) -> list[str]:
        for server in list(self._running.values()):
            self._writing.spawn(self._end, server, reuse=False)
        self._writing.join()
        return self._take_errors()

    def _take_errors(self) -> list[str]:
        errors, self._errors = self._errors, Counter()
        return [f"{errors.total()} matches could not be ended: {cause}" for cause, _ in errors.most_common(1)]

    def _play(self, server: GameServer, reuse: bool) -> None:
        gevent.sleep(self._hold_seconds)
        # The write gets another greenlet, so that the end of the run never cuts a write short.
        self._writing.spawn(self._end, server, reuse)

    def _end(self, started: GameServer, reuse: bool) -> None:
        ticket, known = annotations_of(started)[TICKET_ANNOTATION], [started]

        def attempt() -> None:
            server = known.pop() if known else self._client.get(GAMESERVERS, *key_of(started))
            if server is None or _match_of(server) != _match_of(started):
                return
            patch = states.shutdown_patch(server)
            if reuse:
                patch = states.ready_patch(server)
                for part, marks in _UNMARKED.items():
                    patch["metadata"][part] = patch["metadata"].get(part, {}) | marks
            try:
                self._client.patch(GAMESERVERS, *key_of(server), patch)
            except ApiError as error:
                if error.maybe_written:
                    self.ended.add(ticket)
                raise
            self.ended.add(ticket)

        self.ending.add(ticket)
        try:
            retry_conflicts(attempt)
        except NotFoundError:
            return
        except MusterError as error:
            self._errors[str(error)] += 1
        finally:
            self.ending.discard(ticket)


def _match_of(server: GameServer) -> tuple[str | None, ...] | None:
    """Identifies the server's current match. The value changes as soon as anyone else is given the server."""
    if states.state_of(server) != states.ALLOCATED or is_deleting(server):
        return None
    annotations = annotations_of(server)
    return server["metadata"]["uid"], annotations.get(TICKET_ANNOTATION), annotations.get(LAST_ALLOCATED_ANNOTATION)
