"""Kubernetes Events, only for what a person should see. Each is a write, so they are rationed and may be dropped."""

import asyncio
import contextlib
import logging
import time

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import EVENTS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Event, Object
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from muster.kube import ApiError, Client

log = logging.getLogger(__name__)

_BACKLOG = 100
_PER_SECOND = 10


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._backlog: asyncio.Queue[Event] = asyncio.Queue(_BACKLOG)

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
            "source": {"component": "muster-controller"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with contextlib.suppress(asyncio.QueueFull):
            self._backlog.put_nowait(event)

    async def run(self) -> None:
        while True:
            event = await self._backlog.get()
            with contextlib.suppress(ApiError):  # it is in the log
                await self._client.create(EVENTS, event)
            await asyncio.sleep(1 / _PER_SECOND)
