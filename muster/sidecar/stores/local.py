"""Local mode: a GameServer in memory, for running a game with no cluster."""

import asyncio
import logging
import time
from pathlib import Path

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._yaml_limits import check_yaml
from muster.sidecar.messages import gameserver_message
from muster.sidecar.stores.store import Store

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


class LocalStore(Store):
    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._stamp = _stamp(file) if file else None
        super().__init__(_load(file) if file else _built_in())

    async def change(self, change: changes.Change) -> GameServer:
        server = self.stored
        if isinstance(change, (changes.Ready, changes.Allocate, changes.Reserve, changes.Shutdown)):
            log.info("the game called %s", type(change).__name__)
            # No transition is refused, so that a game can be run again and again against one sidecar.
            if states.state_of(server) not in (states.READY, *states.IN_USE):
                server = merged(
                    server, {"metadata": {"deletionTimestamp": None}, "status": {"state": states.SCHEDULED}}
                )
        server = change.apply(server)
        if (
            isinstance(change, (changes.Ready, changes.EndReservation))
            and states.state_of(server) == states.REQUEST_READY
        ):
            server = merged(server, {"status": {"state": states.READY}})
        self._publish(server)
        return server

    async def flush(self) -> None:
        """Changes are immediate."""

    async def run(self) -> None:
        while self._file:
            await asyncio.sleep(_POLL_SECONDS)
            if (stamp := _stamp(self._file)) != self._stamp:
                self._stamp = stamp
                try:
                    self._publish(_load(self._file))
                except InvalidError as error:
                    log.warning("keeping the last good GameServer: %s", error)


def _built_in() -> GameServer:
    """The values that Agones' local mode has, which games' own tests expect."""
    return {
        "metadata": {
            "name": "local",
            "namespace": "default",
            "uid": "1234",
            "resourceVersion": "v1",
            "generation": 1,
            "creationTimestamp": timestamp(time.time()),
            "labels": {"islocal": "true"},
            "annotations": {"annotation": "true"},
        },
        "spec": {"health": {"periodSeconds": 3, "failureThreshold": 5, "initialDelaySeconds": 10}},
        "status": {
            "state": states.READY,
            "address": "127.0.0.1",
            "ports": [{"name": "default", "port": 7777}],
            "counters": {"rooms": {"count": 1, "capacity": 10}},
            "lists": {"players": {"values": ["test0", "test1", "test2"], "capacity": 100}},
        },
    }


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _load(file: Path) -> GameServer:
    import yaml  # Imported here so that a sidecar in a cluster does not pay for its memory.

    try:
        content = file.read_bytes()
        check_yaml(content, "")
        loaded = yaml.load_all(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        # Through JSON, which turns YAML's dates back into text.
        documents = [orjson.loads(orjson.dumps(each)) for each in loaded if each]
    except (OSError, yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        raise InvalidError("--file", f"cannot read {file}: {error}") from error
    if (
        len(documents) != 1
        or not isinstance(documents[0], dict)
        or documents[0].get("kind") not in ("GameServer", None)
    ):
        raise InvalidError("--file", f"{file} must hold one GameServer, in YAML or JSON")
    blank: GameServer = {"metadata": {"resourceVersion": ""}}
    server = merged(blank, {key: value for key, value in documents[0].items() if value})
    try:
        gameserver_message(server)
        changes.reserved_until(server)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InvalidError("--file", f"a field in {file} has the wrong type: {error}") from error
    return server
