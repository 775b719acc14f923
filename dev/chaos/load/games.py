"""How games end their matches. If a match is not where it should be, the checks will say why."""

import asyncio
import math
import socket
from collections.abc import Callable
from contextlib import suppress

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, annotations_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from chaos.audit.evidence import CLAIMED, ENDED, MATCH, SEATS, SHARED
from chaos.audit.history import History
from muster.kube import ApiError, Client
from muster.sandbox.faults.patience import until

_HISTORY_LAG_SECONDS = 30
_RETRY_SECONDS = 0.5
_REAL_GAME_SECONDS = 15


class Games:
    def __init__(self, client: Client, history: History) -> None:
        self._client = client
        self._history = history

    async def end(self, name: str, match: str, *, shuts_down: bool = False) -> None:
        """End a simulated game's match with the patch that the sidecar uses."""
        await self._await_start(name, match)
        while (server := self._playing(name, match)) and not await self.try_to_end(server, shuts_down=shuts_down):  # noqa: ASYNC110 - it retries
            await asyncio.sleep(_RETRY_SECONDS)

    async def claim(self, name: str, match: str) -> None:
        await self._await_start(name, match)
        while (server := self._playing(name, match)) and CLAIMED not in annotations_of(server):
            with suppress(ApiError):
                await self._client.patch(
                    GAMESERVERS, server, conditional(server, {"metadata": {"annotations": {CLAIMED: match}}})
                )
                return
            await asyncio.sleep(_RETRY_SECONDS)

    async def abandon(self, name: str, match: str, is_over: Callable[[], bool]) -> None:
        """Nobody comes, and the game never notices. Returns once the server has been taken back."""
        await self._await_start(name, match)
        await until(lambda: is_over() or not self._playing(name, match), math.inf)

    async def try_to_end(self, server: GameServer, *, shuts_down: bool = False) -> bool:
        match = annotations_of(server)[MATCH]
        patch: Json = states.shutdown_patch(server) if shuts_down else states.ready_patch(server)
        annotations = (patch["metadata"].get("annotations") or {}) | {ENDED: match}
        patch["metadata"] = patch["metadata"] | {"annotations": annotations}
        if match == SHARED:
            patch["status"] = patch["status"] | {"lists": {SEATS: {"values": []}}}
        try:
            await self._client.patch(GAMESERVERS, server, patch)
        except ApiError:
            return False
        return True

    async def end_real(self, name: str, match: str) -> None:
        """Tell a real game to mark its server and offer it again, which it does through its sidecar."""
        await self._await_start(name, match)
        while server := self._playing(name, match):
            if await _say(server, f"MAP {match}") == "ok":
                await _say(server, "AGAIN")
            await until(lambda: not self._playing(name, match), _REAL_GAME_SECONDS)

    async def _await_start(self, name: str, match: str) -> None:
        await until(lambda: self._playing(name, match), _HISTORY_LAG_SECONDS, interval=0.02)

    def _playing(self, name: str, match: str) -> GameServer | None:
        server = self._history.servers.get(name)
        is_ours = server and states.state_of(server) == states.ALLOCATED and annotations_of(server).get(MATCH)
        return server if is_ours == match else None


async def _say(server: GameServer, command: str) -> str:
    """Return the game's answer, or an empty string if there is none."""

    def exchange() -> str:
        with socket.socket(type=socket.SOCK_DGRAM) as player, suppress(OSError):
            player.settimeout(_REAL_GAME_SECONDS)
            player.sendto(command.encode(), (server["status"]["address"], server["status"]["ports"][0]["port"]))
            return player.recv(4096).decode().strip()
        return ""

    return await asyncio.to_thread(exchange)
