"""One container's life: start, probes, restarts and stop."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.kube import shapes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from muster.sandbox.process.launch import Launch, ProbeKind
from muster.sandbox.process.probes import verdicts
from muster.sandbox.process.programs import started
from muster.service.runtime import running

_START_ERROR = 128
_MAX_RESTART_SECONDS = 30
_STEADY_SECONDS = 60


class Container:
    def __init__(
        self, spec: shapes.Container, launch: Launch, log: Path, restart: str, grace: float, changed: Callable[[], None]
    ) -> None:
        """`restart` is a restartPolicy. `changed` is called whenever `status` may differ."""
        self.name = spec["name"]
        self.exit_code: int | None = None
        self.is_started = self.is_ready = self.is_done = False
        self._image = spec["image"]
        self._launch = launch
        self._log = log
        self._restart = restart
        self._grace = grace
        self._changed = changed
        self._state: Json = {"waiting": {"reason": "PodInitializing"}}
        self._last_state: Json = {}
        self._restarts = 0
        self._process: asyncio.subprocess.Process | None = None
        self._kill_at = math.inf
        self._killed_for = ""
        self._stop_grace = math.inf
        self._stopped = asyncio.Event()

    @property
    def status(self) -> shapes.ContainerStatus:
        return {
            "name": self.name,
            "image": self._image,
            "imageID": "",
            "state": self._state,
            "lastState": self._last_state,
            "started": self.is_started,
            "ready": self.is_ready,
            "restartCount": self._restarts,
        }

    def stop(self, grace: float) -> None:
        """Stop the container and never restart it. A later call can only shorten the grace period."""
        self._stopped.set()
        self._stop_grace = min(self._stop_grace, grace)
        self._terminate(grace)

    async def run(self) -> None:
        pause = 0.0
        while not self._stopped.is_set():
            began = time.monotonic()
            await self._run_once()
            if self._restart == "Never" or (self._restart == "OnFailure" and self.exit_code == 0):
                break
            self._changed()
            pause = 1 if time.monotonic() - began > _STEADY_SECONDS else min(2 * pause or 1, _MAX_RESTART_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), pause)
        self.is_done = True
        self._changed()

    async def _run_once(self) -> None:
        if "terminated" in self._state:
            self._last_state, self._restarts = self._state, self._restarts + 1
        self._kill_at, self._killed_for = math.inf, ""
        began = timestamp(time.time())
        try:
            with self._log.open("ab") as log:
                async with started(self._launch.argv, self._launch, log.fileno()) as self._process:
                    self._state = {"running": {"startedAt": began}}
                    self._changed()
                    if self._stopped.is_set():
                        self._terminate(self._stop_grace)
                    async with running(self._probe()):
                        code = await self._process.wait()
            self.exit_code = code if code >= 0 else 128 - code
            reason, message = "Error" if code else "Completed", self._killed_for
        except (OSError, ValueError) as error:
            self.exit_code, reason = _START_ERROR, "StartError"
            message = f"cannot run {self._launch.argv[0]} in {self._launch.folder}: {error}"
        self._process, self.is_started, self.is_ready = None, False, False
        ended = {"exitCode": self.exit_code, "reason": reason, "startedAt": began, "finishedAt": timestamp(time.time())}
        self._state = {"terminated": ended | ({"message": message} if message else {})}

    async def _probe(self) -> None:
        probes = self._launch.probes
        if "startupProbe" in probes and not await anext(verdicts(probes["startupProbe"], self._launch)):
            self._fail("startupProbe")
            return
        self.is_started, self.is_ready = True, "readinessProbe" not in probes
        self._changed()
        await asyncio.gather(self._follow("livenessProbe"), self._follow("readinessProbe"))

    async def _follow(self, kind: ProbeKind) -> None:
        if kind not in self._launch.probes:
            return
        async for passed in verdicts(self._launch.probes[kind], self._launch):
            if kind == "readinessProbe":
                self.is_ready = passed
                self._changed()
            elif not passed and not self._stopped.is_set():
                self._fail(kind)
                return

    def _fail(self, kind: ProbeKind) -> None:
        self._killed_for = f"it failed its {kind}"
        self._terminate(self._launch.probes[kind].get("terminationGracePeriodSeconds", self._grace))

    def _terminate(self, grace: float) -> None:
        process, loop = self._process, asyncio.get_running_loop()
        if process is None or process.returncode is not None or loop.time() + grace >= self._kill_at:
            return
        if self._kill_at == math.inf:
            with suppress(ProcessLookupError):
                process.terminate()
        self._kill_at = loop.time() + grace
        loop.call_later(grace, _kill, process)


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        if process.returncode is None:
            process.kill()
