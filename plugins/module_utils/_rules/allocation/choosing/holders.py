"""Which servers hold each request id.

An id has one holder, unless a write was delayed until its retry had taken another server. The holder that was known
first stays the answer, because the retry may have been told of it. The others are surplus.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from ...kube.objects import Key, labels_of
from ...kube.shapes import GameServer
from ...servers.states import has_current_requests
from ..request_ids import request_labels_of, requested_at


class Holders:
    def __init__(self) -> None:
        self._on_surplus: Callable[[str], None] | None = None
        self._keys: dict[tuple[str, str], list[Key]] = {}
        self._contested: set[tuple[str, str]] = set()

    @contextmanager
    def reporting_surplus(self, report: Callable[[str], None]) -> Iterator[None]:
        """`report` is called with each namespace that has a surplus server, now or during the block."""
        for namespace, _label in self._contested:
            report(namespace)
        self._on_surplus = report
        try:
            yield
        finally:
            self._on_surplus = None

    def of(self, namespace: str, label: str) -> list[Key]:
        """The servers with this request label. The first is the answer."""
        return list(self._keys.get((namespace, label), ()))

    def contested(self, namespace: str) -> list[str]:
        """The request labels that more than one server holds."""
        return [label for its_namespace, label in self._contested if its_namespace == namespace]

    def update(self, key: Key, old: GameServer | None, new: GameServer | None) -> None:
        # Most updates, such as the reply to a write that was indexed in advance, change no id.
        if old and new and labels_of(old) == labels_of(new) and has_current_requests(old) == has_current_requests(new):
            return
        namespace = key[0]
        before, after = (set(request_labels_of(each) if each else ()) for each in (old, new))
        for label in before - after:
            keys = self._keys[namespace, label]
            keys.remove(key)
            if len(keys) == 1:
                self._contested.remove((namespace, label))
            elif not keys:
                del self._keys[namespace, label]
        for label in after - before:
            keys = self._keys.setdefault((namespace, label), [])
            keys.append(key)
            if len(keys) > 1:
                self._contested.add((namespace, label))
                if self._on_surplus:
                    self._on_surplus(namespace)

    def put_retries_first(self, servers: Mapping[Key, GameServer]) -> None:
        """For servers that we did not allocate ourselves. A retry was decided later than the write that it repeats."""
        for namespace, label in self._contested:
            times = {key: (requested_at(servers[key], label), key) for key in self._keys[namespace, label]}
            self._keys[namespace, label].sort(key=times.__getitem__, reverse=True)
