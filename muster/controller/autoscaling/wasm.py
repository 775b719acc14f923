"""Wasm policies. Each module runs in a process of its own, so it can neither stall nor bloat the controller."""

import asyncio
import base64
import contextlib
import hashlib
import os
import sys
from dataclasses import asdict, dataclass

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.webhook_format import MAX_REPLY_BYTES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import WasmPolicy
from muster.controller.autoscaling.endpoints import CallError, fetch
from muster.service.shares import Shares

MAX_PROCESSES = 16
MAX_MODULE_BYTES = 16 * 2**20

_WORKER = "muster.controller.autoscaling.wasm_worker"
# Time for the worker to report a timeout in its own words.
_GRACE_SECONDS = 1


@dataclass(frozen=True)
class Limits:
    load_seconds: float = 60
    call_seconds: float = 5
    memory_bytes: int = 128 * 2**20
    reply_bytes: int = MAX_REPLY_BYTES


@dataclass(frozen=True)
class Places:
    """One namespace's claim on the processes that all namespaces share."""

    shares: Shares
    namespace: str


class WasmModule:
    """Its instance, and so its state, lasts until a call fails or it is closed."""

    def __init__(self, settings: WasmPolicy, places: Places, limits: Limits | None = None) -> None:
        self._settings = settings
        self._places = places
        self._limits = limits or Limits()
        self._has_place = False
        self._process: asyncio.subprocess.Process | None = None

    async def call(self, request: bytes) -> bytes:
        try:
            process = self._process or await self._start()
            answer = await self._exchange(process, request, self._limits.call_seconds)
        except CallError:
            await self.close()
            raise
        return base64.b64decode(answer["output"])

    async def close(self) -> None:
        process, self._process = self._process, None
        if self._has_place:
            self._has_place = False
            self._places.shares.give_back(self._places.namespace)
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _start(self) -> asyncio.subprocess.Process:
        self._has_place = self._places.shares.try_take(self._places.namespace)
        if not self._has_place:
            raise CallError(f"the controller runs {MAX_PROCESSES} Wasm modules already, which is its limit")
        module = await fetch(self._settings["from"]["url"], MAX_MODULE_BYTES)
        digest, wanted = hashlib.sha256(module).hexdigest(), (self._settings.get("hash") or "").lower()
        if wanted and digest != wanted:
            raise CallError(f"the module's SHA-256 is {digest}, which is not wasm.hash")
        inherited = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
        try:
            self._process = process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", _WORKER),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                # No cache of compiled code on disk, and few threads: their stacks count toward the memory limit.
                env=inherited | {"EXTISM_CACHE_CONFIG": "", "RAYON_NUM_THREADS": "2"},
                limit=2 * self._limits.reply_bytes,
            )
        except OSError as error:
            raise CallError(f"cannot start a process for the module: {error}") from None
        description = asdict(self._limits) | {
            "module": base64.b64encode(module).decode(),
            "function": self._settings.get("function") or "scale",
            "config": self._settings.get("config") or {},
        }
        await self._exchange(process, orjson.dumps(description), self._limits.load_seconds)
        return process

    async def _exchange(self, process: asyncio.subprocess.Process, line: bytes, seconds: float) -> dict[str, str]:
        assert process.stdin
        assert process.stdout
        stopped = "the module's process ended; it may have needed more memory than it is allowed"
        if process.stdin.is_closing():
            raise CallError(stopped)
        try:
            async with asyncio.timeout(seconds + _GRACE_SECONDS):
                process.stdin.write(line + b"\n")
                answer: dict[str, str] = orjson.loads(await process.stdout.readline())
        except TimeoutError:
            answer = {"error": "timeout"}
        except (OSError, ValueError):
            raise CallError(stopped) from None
        if (error := answer.get("error")) is None:
            return answer
        known = {
            "timeout": f"it ran for more than {seconds:g} s",
            "oom": f"it asked for more than {self._limits.memory_bytes // 2**20} MiB of memory",
        }
        raise CallError(f"the module failed: {known.get(error, error)}")
