"""The sidecar as the check runs it: the real doors, rules and health check, with the check in place of the cluster.

Orders come as JSON lines on standard input, and the first brings the GameServer. Events leave on standard output before
the game gets its answer, so the check always holds the server that a restarted sidecar needs.
"""

import asyncio
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import orjson
from google.protobuf.message import Message

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, annotations_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.check_game.journal import Kind
from muster.service.runtime import run_service, running
from muster.sidecar.doors.methods import Method, unary_methods
from muster.sidecar.health import Health
from muster.sidecar.server import serve_sdk
from muster.sidecar.settings import Settings, read_settings
from muster.sidecar.stores.store import Store
from muster.sidecar.stores.watcher import Watcher

_MAX_ORDER_BYTES = 16 * 1024 * 1024


class _ReportingStore(Store):
    """Unlike local mode, it refuses the changes of state that a cluster refuses."""

    def report(self, kind: Kind, detail: str = "", **more: object) -> None:
        event = {"at": time.monotonic(), "kind": kind, "state": states.state_of(self.stored), "detail": detail}
        sys.stdout.buffer.write(orjson.dumps(event | more) + b"\n")
        sys.stdout.buffer.flush()

    async def change(self, change: changes.Change) -> GameServer:
        self._store(change.apply(self.stored))
        return self.stored

    async def run(self) -> None:
        """Nobody else writes the server."""

    async def flush(self) -> None:
        """Changes are immediate."""

    @contextmanager
    def watching(self) -> Iterator[Watcher]:
        with super().watching() as watcher:
            self.report(Kind.CALL, "WatchGameServer")
            self.report(Kind.SHOWN, "WatchGameServer")
            try:
                yield watcher
            finally:
                self.report(Kind.WATCH_CLOSED)

    def allocate(self, metadata: Json) -> None:
        if states.state_of(self.stored) != states.READY:
            self.report(Kind.NOT_ALLOCATED)
            return
        self.report(Kind.ALLOCATED)
        self._store(merged(changes.Allocate(time.time()).apply(self.stored), {"metadata": metadata}))

    def delete(self) -> None:
        """Whether the game or its fleet asks, a server is first set to Shutdown and then deleted."""
        self.report(Kind.DELETING)
        self._store(changes.Shutdown().apply(self.stored))
        self._store(merged(self.stored, {"metadata": {"deletionTimestamp": timestamp(time.time())}}))

    def _store(self, server: GameServer) -> None:
        if server == self.stored:
            return
        version = str(int(self.stored["metadata"]["resourceVersion"]) + 1)
        self._publish(merged(server, {"metadata": {"resourceVersion": version}}))
        self.report(Kind.CHANGE, annotations_of(server).get(names.REASON_ANNOTATION, ""), server=self.stored)
        if self._watchers:
            self.report(Kind.SHOWN, "WatchGameServer")


class _ReportingHealth(Health):
    def __init__(self, store: _ReportingStore) -> None:
        super().__init__()
        self._store = store

    def ping(self) -> None:
        self._store.report(Kind.CALL, "Health")
        super().ping()

    async def check_after(self, seconds: float | None) -> None:
        """The kubelet's first probe comes after this time, or never."""
        if seconds is not None:
            asyncio.get_running_loop().call_later(seconds, self._probed.set)
            await self.check(self._store)


def _reporting(name: str, method: Method, store: _ReportingStore) -> Method:
    async def call(request: Message) -> Message:
        store.report(Kind.CALL, name)
        try:
            reply = await method.call(request)
        except InvalidError as error:
            store.report(Kind.REFUSAL, f"{name}: {error}")
            raise
        if name == "GetGameServer":
            store.report(Kind.SHOWN, name)
        return reply

    return replace(method, call=call)


async def _obey(orders: asyncio.StreamReader, store: _ReportingStore, stopping: asyncio.Event) -> None:
    async for line in orders:
        match orjson.loads(line):
            case {"allocate": metadata}:
                store.allocate(metadata)
            case {"delete": True}:
                store.delete()
    stopping.set()


async def _serve(settings: Settings, stopping: asyncio.Event) -> None:
    orders = asyncio.StreamReader(_MAX_ORDER_BYTES)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    first = orjson.loads(await orders.readline())
    store = _ReportingStore(first["server"])
    health = _ReportingHealth(store)
    methods = {
        name: _reporting(name, method, store) for name, method in unary_methods(store, settings.feature_gates).items()
    }
    async with running(store.end_reservations(), health.check_after(first["probe_in"]), _obey(orders, store, stopping)):
        await serve_sdk(settings, methods, store, health, stopping, partial(store.report, Kind.LISTENING))


if __name__ == "__main__":
    # The environment is the user's, where a variable such as ADDRESS or FILE means something else.
    run_service("check-game", partial(_serve, read_settings(sys.argv[1:], {})), logging.ERROR, asyncio.run)
