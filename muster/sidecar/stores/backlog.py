"""The changes that a game has asked for and the API server does not hold yet. It decides, and does no I/O.

Changes keep their order, and all that are waiting go out as one conditional patch. The patch also writes a unique
signature into an annotation. The next version that we see, from a reply or from the watch, then shows whether the patch
was stored, so a lost reply never makes us apply a change twice.
"""

import logging
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, annotations_of, dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.capacity_changes import (
    CapacityChange,
    UpdateCounter,
)

log = logging.getLogger(__name__)

MERGE_SECONDS = 0.5
CONTESTED_SECONDS = 10
MAX_CHANGES = 10_000
MAX_CHANGES_BYTES = 16 * 1024 * 1024
# etcd refuses 1.5 MiB, and the control plane must still be able to write.
MAX_SERVER_BYTES = 1024 * 1024
_RECENT = 64


@dataclass(eq=False)
class Entry:
    change: changes.Change
    base: GameServer
    result: GameServer
    """The server just before the change and just after it, until the caller is answered."""
    urgent: bool
    """Whether the change is written at once, while its caller waits for the result."""
    size: int = 0
    """The memory that the change's text takes up."""
    error: InvalidError | None = None
    on_done: Callable[[], None] | None = None
    """Set while a caller waits."""

    def answer(self) -> GameServer:
        """Ends the caller's wait, and drops both copies of the server so that an outage does not pile them up."""
        self.promise()
        result, self.base, self.result, self.on_done = self.result, {}, {}, None
        return result

    def promise(self) -> None:
        if isinstance(self.change, CapacityChange) and not self.change.promised:
            self.change = self.change.as_promised(self.base)

    def replay(self, server: GameServer) -> GameServer:
        """Raises InvalidError if the change no longer fits."""
        result = self.change.apply(server)
        if isinstance(self.change, CapacityChange) and self.change.promised:
            # A decrement that now stops at 0 must shrink, or it would swallow an increment that is folded into it.
            self.change = self.change.as_promised(server)
        elif self.result:
            self.base, self.result = server, result
        return result


@dataclass(frozen=True)
class _Write:
    patch: Json
    signature: str
    entries: list[Entry]


class Backlog:
    def __init__(self, server: GameServer, writer: str) -> None:
        """`writer` differs for each start of the sidecar."""
        self.stored = self.expected = server
        self._writer = writer
        self._serial = 0
        self._sent: _Write | None = None
        self._unsent: list[Entry] = []
        self._suspects = self._bytes = 0
        self._own_capacity_change_at = self._other_capacity_change_at = -math.inf

    def __len__(self) -> int:
        return len(self._unsent) + (len(self._sent.entries) if self._sent else 0)

    @property
    def is_urgent(self) -> bool:
        return self._sent is not None or self._suspects > 0 or any(entry.urgent for entry in self._unsent)

    def add(self, change: changes.Change, now: float) -> Entry:
        """Raises InvalidError, with nothing kept, if the change cannot follow those before it."""
        result = change.apply(self.expected)
        if result is self.expected and not self:
            return Entry(change, result, result, urgent=False)
        # Shutdown and Unhealthy get through a full backlog. A repeat changes nothing, so each is queued only once.
        ends = isinstance(change, (changes.Shutdown, changes.MarkUnhealthy)) and result is not self.expected
        if len(self) >= MAX_CHANGES and not ends:
            raise changes.RefusedError(f"{MAX_CHANGES} changes are waiting for the API server; try again later")
        size = 0
        if isinstance(change, (CapacityChange, changes.SetLabel, changes.SetAnnotation)):
            self._check_size(result)
            size = _size_of(change.as_promised(self.expected) if isinstance(change, CapacityChange) else change)
            if self._bytes + size > MAX_CHANGES_BYTES:
                raise changes.RefusedError(
                    f"{MAX_CHANGES_BYTES} bytes of changes are waiting for the API server; try again later"
                )
        entry = Entry(change, self.expected, result, self._needs_verdict(change, result, now), size)
        if isinstance(change, CapacityChange):
            self._own_capacity_change_at = now
        if not entry.urgent:
            entry.promise()
        if entry.urgent or not self._absorb(entry.change):
            self._unsent.append(entry)
            self._bytes += size
        self.expected = result
        return entry

    def next_patch(self) -> Json | None:
        """The patch to send. It stays the same until `observe` or `refuse` has shown what became of it."""
        while self._sent is None and self._unsent:
            count = 1 if self._suspects else len(self._unsent)
            self._suspects = max(self._suspects - 1, 0)
            entries, self._unsent = self._unsent[:count], self._unsent[count:]
            patch = changes.sdk_patch(self.stored, [entry.change for entry in entries])
            if patch is None:
                self._finish(entries)
            else:
                self._serial += 1
                signature = f"{self._writer}.{self._serial}"
                signed = patch["metadata"].get("annotations", {}) | {names.SDK_WRITE_ANNOTATION: signature}
                self._sent = _Write(
                    patch | {"metadata": patch["metadata"] | {"annotations": signed}}, signature, entries
                )
        return self._sent.patch if self._sent else None

    def observe(self, server: GameServer, now: float) -> None:
        """Take in a version that is newer than `stored`."""
        sent, self._sent = self._sent, None
        before = self.stored
        if sent and annotations_of(server).get(names.SDK_WRITE_ANNOTATION) == sent.signature:
            before = merged(before, sent.patch)
            self._finish(sent.entries)
        elif sent:
            self._unsent[:0] = sent.entries
        # What differs from `before` is another writer's work.
        if any(dig(server, "status", part) != dig(before, "status", part) for part in ("counters", "lists")):
            self._other_capacity_change_at = now
        if changes.allocation_mark(server) not in (None, changes.allocation_mark(before)):
            self._keep_allocation()
        self.stored = server
        self._replay()

    def refuse(self, patch: Json, reason: str) -> None:
        """The API server will never take `patch`. Its changes are tried one by one, so only the bad one is lost."""
        if self._sent is None or self._sent.patch is not patch:
            return
        entries, self._sent = self._sent.entries, None
        if len(entries) == 1:
            self._finish(entries, changes.RefusedError(f"the API server refused the change: {reason}"))
        else:
            self._suspects = len(entries)
            self._unsent[:0] = entries
        self._replay()

    def abandon(self) -> None:
        """The server no longer exists."""
        entries = [*(self._sent.entries if self._sent else ()), *self._unsent]
        self._sent, self._unsent, self._suspects, self.expected = None, [], 0, self.stored
        self._finish(entries)

    def _needs_verdict(self, change: changes.Change, result: GameServer, now: float) -> bool:
        if not isinstance(change, CapacityChange):
            return not isinstance(change, (changes.SetLabel, changes.SetAnnotation))
        if now - self._own_capacity_change_at >= MERGE_SECONDS:
            return True
        # A frequent call is answered from memory, unless an allocation may well want the same room.
        room = change.room(result)
        contested = now - self._other_capacity_change_at < CONTESTED_SECONDS
        return room < change.room(self.expected) and (contested or 2 * room < change.room(self.stored))

    def _absorb(self, change: changes.Change) -> bool:
        """Fold `change` into a recent one of its kind, so that a long outage does not fill the backlog."""
        if not isinstance(change, (changes.SetLabel, changes.SetAnnotation, UpdateCounter)):
            return False
        for entry in reversed(self._unsent[-_RECENT:]):
            # Ready removes a claim, so the next match's must stay behind it.
            if isinstance(entry.change, changes.Ready) and change.key == names.GAME_CLAIM_KEY:
                return False
            if isinstance(entry.change, type(change)) and entry.change.key == change.key:
                both = _as_one(entry.change, change)
                entry.change = both or entry.change
                return both is not None
        return False

    def _check_size(self, result: GameServer) -> None:
        size = len(orjson.dumps(result))
        if size > MAX_SERVER_BYTES and size > len(orjson.dumps(self.expected)):
            raise changes.RefusedError(f"out of range: the GameServer would be larger than {MAX_SERVER_BYTES} bytes")

    def _keep_allocation(self) -> None:
        """Drop what was asked before an allocation and would undo it."""
        if late := [entry for entry in self._unsent if isinstance(entry.change, (changes.Ready, changes.Reserve))]:
            log.info("the server was allocated after the game asked for Ready or Reserved, so it stays Allocated")
            self._unsent = [
                entry for entry in self._unsent if not isinstance(entry.change, (changes.Ready, changes.Reserve))
            ]
            self._finish(late)

    def _replay(self) -> None:
        server, kept = self.stored, []
        for entry in self._unsent:
            try:
                server = entry.replay(server)
            except InvalidError as error:
                self._finish([entry], error)
            else:
                kept.append(entry)
        self._unsent, self.expected = kept, server

    def _finish(self, entries: list[Entry], error: InvalidError | None = None) -> None:
        for entry in entries:
            self._bytes -= entry.size
            entry.error = error
            if entry.on_done:
                entry.on_done()
            elif error:
                log.warning("an acknowledged %s call cannot be stored: %s", type(entry.change).__name__, error)


def _size_of(change: changes.Change) -> int:
    parts = [part for part in vars(change).values() if isinstance(part, (str, tuple))]
    values = [value for part in parts if isinstance(part, tuple) for value in part]
    return sum(map(sys.getsizeof, parts + values))


def _as_one(earlier: changes.Change, later: changes.Change) -> changes.Change | None:
    """Joins two changes of one key. The result takes the first one's place, so the changes between must still fit."""
    if isinstance(earlier, UpdateCounter) and isinstance(later, UpdateCounter):
        adds = earlier.promised and later.capacity is None
        return replace(earlier, diff=earlier.diff + later.diff) if adds else None
    if isinstance(earlier, changes.SetAnnotation) and isinstance(later, changes.SetAnnotation):
        return later if len((later.value or "").encode()) <= len((earlier.value or "").encode()) else None
    return later
