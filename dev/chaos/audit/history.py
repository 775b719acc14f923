"""Every write to the cluster, read from etcd itself.

The API server forgets its history when it restarts; etcd does not. It numbers its revisions one by one, so a watch
of all keys proves that it has missed nothing.
"""

import asyncio
import base64
import shutil
import time
from contextlib import suppress
from pathlib import Path

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.delivery import is_undelivered
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Json,
    annotations_of,
    dig,
    labels_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.names import CLAIM_SECONDS_ANNOTATION
from chaos.audit.evidence import (
    CLAIMED,
    ENDED,
    ENDED_LABEL,
    GONE,
    MATCH,
    SEATS,
    Evidence,
    PodRemoval,
    ServerWrite,
    TotalWrite,
)
from chaos.errors import RunError
from chaos.scene.fleets import AUDITED_NAMESPACES, SIDE_IMAGE
from muster.sandbox.state import Folder

_SERVERS = {f"/registry/agones.dev/gameservers/{namespace}" for namespace in AUDITED_NAMESPACES}
_FLEETS = {f"/registry/agones.dev/fleets/{namespace}" for namespace in AUDITED_NAMESPACES}
_PODS = {f"/registry/pods/{namespace}" for namespace in AUDITED_NAMESPACES}
_DELETE = 1
_MAX_LINE_BYTES = 256 * 2**20
_RECONNECT_SECONDS = 0.2


class History:
    def __init__(self, evidence: Evidence, after_revision: int) -> None:
        self.revision = after_revision
        self.servers: dict[str, GameServer] = {}
        """Each server as it is stored now, keyed by name."""
        self._evidence = evidence
        self._totals: dict[str, int] = {}

    async def follow(self, sandbox: Folder) -> None:
        """Record etcd's changes until cancelled."""
        etcdctl = _etcdctl(sandbox)
        while True:
            with sandbox.cluster.log("etcdctl").open("ab") as log:
                watch = await asyncio.create_subprocess_exec(
                    *(*etcdctl, "watch", "", "--prefix", f"--rev={self.revision + 1}", "--write-out=json"),
                    cwd=sandbox.cluster.folder,
                    env={},
                    stdout=asyncio.subprocess.PIPE,
                    stderr=log,
                    limit=_MAX_LINE_BYTES,
                )
            assert watch.stdout
            try:
                async for line in watch.stdout:
                    self.take(orjson.loads(line))
            finally:
                with suppress(ProcessLookupError):
                    watch.kill()
                await watch.wait()
            await asyncio.sleep(_RECONNECT_SECONDS)

    def take(self, response: Json) -> None:
        """Record one line of etcdctl's output. It holds whole revisions, each of which may have several events."""
        if response.get("CompactRevision"):
            raise RunError(f"etcd compacted its history after revision {self.revision} before it was read")
        earliest = self.revision + 1
        for event in response.get("Events") or ():
            revision = event["kv"]["mod_revision"]
            if not max(earliest, self.revision) <= revision <= self.revision + 1:
                raise RunError(f"etcd's history jumps from revision {self.revision} to {revision}")
            self.revision = revision
            folder, _, name = base64.b64decode(event["kv"]["key"]).decode().rpartition("/")
            if event.get("type") == _DELETE:
                self._removed(folder, name)
            elif folder in _SERVERS or folder in _FLEETS:
                stored = orjson.loads(base64.b64decode(event["kv"]["value"]))
                if folder in _FLEETS:
                    self._fleet_stored(name, stored)
                else:
                    self._server_stored(name, stored)

    def _removed(self, folder: str, name: str) -> None:
        if folder in _SERVERS:
            self.servers.pop(name, None)
            self._evidence.changes.append(ServerWrite(self.revision, name, GONE, deleting=True))
        elif folder in _PODS:
            self._evidence.changes.append(PodRemoval(self.revision, name))

    def _fleet_stored(self, name: str, stored: Fleet) -> None:
        self._totals[name] = dig(stored, "status", "totalAllocations") or 0
        self._evidence.changes.append(TotalWrite(self.revision, sum(self._totals.values())))

    def _server_stored(self, name: str, stored: GameServer) -> None:
        status = stored.get("status") or {}
        stored["metadata"]["resourceVersion"] = str(self.revision)
        self.servers[name] = stored
        if (image := dig(stored, "spec", "template", "spec", "containers")[0]["image"]) != SIDE_IMAGE:
            self._evidence.builds.add(image)
        write = ServerWrite(
            self.revision,
            name,
            status.get("state", ""),
            deleting="deletionTimestamp" in stored["metadata"],
            match=annotations_of(stored).get(MATCH, ""),
            ended=annotations_of(stored).get(ENDED) or labels_of(stored).get(ENDED_LABEL, ""),
            node=status.get("nodeName", ""),
            ports=tuple(each["port"] for each in status.get("ports") or ()),
            seats=tuple(dig(stored, "status", "lists", SEATS, "values") or ()),
            undelivered=is_undelivered(stored),
            needs_claim=CLAIM_SECONDS_ANNOTATION in annotations_of(stored),
            claimed=CLAIMED in annotations_of(stored),
            seen=time.monotonic(),
        )
        self._evidence.changes.append(write)


def _etcdctl(sandbox: Folder) -> list[str]:
    etcd = sandbox.cluster.program("etcd")
    assert etcd
    folder = Path(etcd.argv[0]).parent
    if not (program := shutil.which("etcdctl", path=folder)):
        raise RunError(f"{folder} has no etcdctl, which reads the evidence; put it beside etcd")
    address = next(flag for flag in etcd.argv if flag.startswith("--listen-client-urls=")).partition("=")[2]
    return [program, f"--endpoints={address}"]
