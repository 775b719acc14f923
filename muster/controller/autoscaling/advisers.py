"""Webhooks and Wasm modules, asked in the background so that a slow one holds up no other autoscaler."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.sizes import PolicyError
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.webhook_format import (
    MAX_REPLY_BYTES,
    replicas_in,
    scale_request,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, Policy
from muster.controller.autoscaling.endpoints import CallError, fetch
from muster.controller.autoscaling.wasm import Places, WasmModule

log = logging.getLogger(__name__)

_QUICK_RETRIES = 5
_QUICK_RETRY_SECONDS = 0.2
_RETRY_SECONDS = 3.0


class PendingError(Exception):
    """An answer is on its way. Nothing is decided until it has come."""


class Adviser:
    """One Webhook or Wasm policy. Its answer stands for one interval, however often it is wanted."""

    def __init__(self, policy: Policy, interval: float, wake: Callable[[], None], places: Places) -> None:
        self.due_at: float | None = 0.0
        """When the answer runs out; None while a call is under way."""
        self._type = policy["type"]
        self._policy = policy
        self._module = WasmModule(policy["wasm"], places) if self._type == "Wasm" else None
        self._interval = interval
        self._wake = wake
        self._requests: asyncio.Queue[bytes] = asyncio.Queue()
        self._replicas: int | None = None
        self._failure: tuple[str, str] | None = None
        self._failures = 0

    def advice(self, fleet: Fleet) -> int | None:
        """The size to have, or None for no change."""
        if self.due_at is not None and (overdue := time.monotonic() - self.due_at) >= 0:
            if overdue > _RETRY_SECONDS:  # A chain has not reached this entry for a while, so forget its failure.
                self._failure = None
            self.due_at = None
            self._requests.put_nowait(orjson.dumps(scale_request(fleet, str(uuid.uuid4()))))
        # While a failed call is tried again, a chain's fallback goes on working.
        if self._failure:
            raise PolicyError(*self._failure)
        if self.due_at is None:
            raise PendingError
        return self._replicas

    async def run(self) -> None:
        try:
            while True:
                self._failure = await self._ask(await self._requests.get())
                self._failures = self._failures + 1 if self._failure else 0
                retry = _QUICK_RETRY_SECONDS if self._failures <= _QUICK_RETRIES else _RETRY_SECONDS
                self.due_at = time.monotonic() + (min(retry, self._interval) if self._failure else self._interval)
                self._wake()
        finally:
            if self._module:
                await self._module.close()

    async def _ask(self, request: bytes) -> tuple[str, str] | None:
        """Gives the reason and message of a failure."""
        try:
            call = (
                self._module.call(request) if self._module else fetch(self._policy["webhook"], MAX_REPLY_BYTES, request)
            )
            self._replicas = replicas_in(await call)
        except CallError as error:
            return f"{self._type}Failed", str(error)
        except InvalidError as error:
            return "InvalidReply", f"the reply cannot be used: {error}"
        except Exception as error:  # one odd autoscaler must not stop the controller
            log.exception("a %s policy failed", self._type)
            return f"{self._type}Failed", f"unexpected {type(error).__name__}; see the controller's log"
        return None
