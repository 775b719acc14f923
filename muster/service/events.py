"""Kubernetes Events, only for what a person should see. Each is a write, so they are rationed and may be dropped."""

import asyncio
import logging
import time
from collections import deque

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import TemporaryError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import EVENTS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Event, Object
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from muster.kube import ApiError, Client, WorkQueue

log = logging.getLogger(__name__)

_BACKLOG = 100
# A lost node ends all of its matches at once.
_BACKLOG_OF_KEPT = 2000
_RETRY_SECONDS = 2
_PER_SECOND = 10


class Events:
    """Each namespace has its own backlog, so one that is noisy or hangs loses only its own Events."""

    def __init__(self, client: Client, component: str) -> None:
        self._client = client
        self.component = component
        self._backlogs: dict[str, deque[Event]] = {}
        self._queue = WorkQueue("event", self._write_next, workers=1)

    def record(self, obj: Object, reason: str, message: str, *, warning: bool = False) -> None:
        namespace, name = key_of(obj)
        subject = {"kind": obj["kind"], "namespace": namespace, "name": name}
        log.log(logging.WARNING if warning else logging.INFO, message, extra={"fields": subject | {"reason": reason}})
        now = timestamp(time.time())
        event: Event = {
            "metadata": {"namespace": namespace, "generateName": f"{name}-"},
            "involvedObject": subject | {"apiVersion": obj["apiVersion"], "uid": obj["metadata"]["uid"]},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:1024],
            "source": {"component": self.component},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self._add(event, _BACKLOG)

    def keep(self, event: Event) -> None:
        """For an Event that is the only record of something. It must have a name, so that it can be sent again."""
        self._add(event, _BACKLOG_OF_KEPT)

    def _add(self, event: Event, limit: int) -> None:
        namespace = event["metadata"]["namespace"]
        if len(backlog := self._backlogs.setdefault(namespace, deque())) < limit:
            backlog.append(event)
            self._queue.add((namespace, ""))

    async def run(self) -> None:
        await self._queue.run()

    async def _write_next(self, key: Key) -> float | None:
        if not (backlog := self._backlogs.get(key[0])):
            self._backlogs.pop(key[0], None)
            return None
        event = backlog.popleft()
        try:
            await self._client.create(EVENTS, event)
        except ApiError as error:  # It is in the log.
            if isinstance(error, TemporaryError) and "name" in event["metadata"]:
                backlog.append(event)
                return _RETRY_SECONDS
        await asyncio.sleep(1 / _PER_SECOND)
        return 0
