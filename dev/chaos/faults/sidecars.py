"""Kills and freezes the sidecar of a server on a process node. A fault returns the effect that was seen, if any."""

import asyncio
from contextlib import suppress

import psutil

from muster.sandbox.faults.patience import until

# A node waits longer before each restart.
_RESTART_SECONDS = 40


class SidecarFaults:
    def __init__(self, node: psutil.Process, server: str) -> None:
        self._node = node
        self._server = server

    async def kill(self, times: int) -> str:
        for _ in range(times):
            if not (sidecar := self._sidecar()):
                return ""
            sidecar.kill()
            if not await until(lambda: self._sidecar() not in (None, sidecar), _RESTART_SECONDS, interval=0.5):
                return ""
        return f"the sidecar of {self._server} was restarted {times} times"

    async def freeze(self, seconds: float) -> str:
        if not (sidecar := self._sidecar()):
            return ""
        with suppress(psutil.NoSuchProcess):
            sidecar.suspend()
            try:
                await asyncio.sleep(seconds)
                if sidecar.status() == psutil.STATUS_STOPPED:
                    return f"the sidecar of {self._server} stood still for {seconds:.0f} s"
            finally:
                sidecar.resume()
        return ""

    def _sidecar(self) -> psutil.Process | None:
        for process in self._node.children():
            with suppress(psutil.NoSuchProcess):
                if "sidecar" in process.cmdline() and process.environ().get("GAMESERVER_NAME") == self._server:
                    return process
        return None
