"""The SDK's unary methods, whichever transport carries them. Each bears its name in the .proto files."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message

from ansible_collections.muster.agones.plugins.module_utils._rules.fields import shown
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Players
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import capacity_changes, changes
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.counters_and_lists import LIST, entry_of
from muster.sidecar.messages import gameserver_message
from muster.sidecar.proto import alpha_pb2 as alpha
from muster.sidecar.proto import beta_pb2 as beta
from muster.sidecar.proto import stable_pb2 as stable
from muster.sidecar.stores.store import Store

log = logging.getLogger(__name__)

COUNTS_AND_LISTS = "CountsAndLists"
PLAYER_TRACKING = "PlayerTracking"
DEFAULT_GATES = {COUNTS_AND_LISTS: True, PLAYER_TRACKING: False}


@dataclass(frozen=True)
class Method:
    path: str
    request_type: type[Message]
    call: Callable[[Any], Awaitable[Message]]
    has_large_reply: bool
    """Whether the reply grows with the server."""


class _Service:
    def __init__(self, store: Store) -> None:
        self._store = store


class _Stable(_Service):
    async def Ready(self, _request: stable.Empty) -> stable.Empty:
        return await self._unless_ended(changes.Ready())

    async def Reserve(self, request: stable.Duration) -> stable.Empty:
        return await self._unless_ended(changes.Reserve(time.time(), request.seconds))

    async def Allocate(self, _request: stable.Empty) -> stable.Empty:
        await self._store.change(changes.Allocate(time.time()))
        return stable.Empty()

    async def Shutdown(self, _request: stable.Empty) -> stable.Empty:
        await self._store.change(changes.Shutdown(keep_broken=True))
        return stable.Empty()

    async def GetGameServer(self, _request: stable.Empty) -> stable.GameServer:
        return gameserver_message(self._store.stored)

    async def SetLabel(self, request: stable.KeyValue) -> stable.Empty:
        return await self._set(changes.SetLabel(changes.KEY_PREFIX + request.key, request.value))

    async def SetAnnotation(self, request: stable.KeyValue) -> stable.Empty:
        return await self._set(changes.SetAnnotation(changes.KEY_PREFIX + request.key, request.value))

    async def _set(self, change: changes.SetLabel | changes.SetAnnotation) -> stable.Empty:
        for each in changes.with_lasting_claim(self._store.expected, change, time.time()):
            await self._store.change(each)
        return stable.Empty()

    async def _unless_ended(self, change: changes.Change) -> stable.Empty:
        """A game that offers itself just as it is scaled down has done nothing wrong, and many exit on an error."""
        try:
            await self._store.change(change)
        except changes.StateError as error:
            log.info("%s", error)
        return stable.Empty()


class _Beta(_Service):
    async def GetCounter(self, request: beta.GetCounterRequest) -> beta.Counter:
        return _counter(self._store.expected, request.name)

    async def UpdateCounter(self, request: beta.UpdateCounterRequest) -> beta.Counter:
        update = request.counterUpdateRequest
        count = update.count.value if update.HasField("count") else None
        capacity = update.capacity.value if update.HasField("capacity") else None
        if count is None and capacity is None and not update.countDiff:
            raise changes.RefusedError("invalid argument: give count, capacity or a countDiff other than 0")
        change = capacity_changes.UpdateCounter(update.name, count, capacity, update.countDiff)
        return _counter(await self._store.change(change), update.name)

    async def GetList(self, request: beta.GetListRequest) -> beta.List:
        return _list(self._store.expected, request.name)

    async def UpdateList(self, request: beta.UpdateListRequest) -> beta.List:
        wanted = request.list
        if not request.HasField("list") or not request.HasField("update_mask"):
            raise changes.RefusedError(
                "invalid argument: give a list, and an update_mask that names capacity or values"
            )
        # The Node.js client's setListCapacity sends an empty mask.
        mask = set(request.update_mask.paths) or {field.name for field, _ in wanted.ListFields()}
        if unknown := mask - {"name", "capacity", "values"}:
            raise changes.RefusedError(
                f"invalid argument: update_mask has {shown(min(unknown))}; use capacity or values"
            )
        # Agones words this one differently from its other list methods.
        if entry_of(self._store.expected, LIST, wanted.name) is None:
            raise changes.RefusedError(f"not found: list {shown(wanted.name)}; declare it in the server's spec.lists")
        change = capacity_changes.UpdateList(
            wanted.name,
            wanted.capacity if "capacity" in mask else None,
            tuple(wanted.values) if "values" in mask else None,
        )
        return _list(await self._store.change(change), wanted.name)

    async def AddListValue(self, request: beta.AddListValueRequest) -> beta.List:
        return _list(await self._store.change(capacity_changes.AddListValue(request.name, request.value)), request.name)

    async def RemoveListValue(self, request: beta.RemoveListValueRequest) -> beta.List:
        return _list(
            await self._store.change(capacity_changes.RemoveListValue(request.name, request.value)), request.name
        )


class _Alpha(_Service):
    async def PlayerConnect(self, request: alpha.PlayerID) -> alpha.Bool:
        if is_new := request.playerID not in self._players()["ids"]:
            await self._store.change(capacity_changes.ConnectPlayer(request.playerID))
        return alpha.Bool(bool=is_new)

    async def PlayerDisconnect(self, request: alpha.PlayerID) -> alpha.Bool:
        if is_known := request.playerID in self._players()["ids"]:
            await self._store.change(capacity_changes.DisconnectPlayer(request.playerID))
        return alpha.Bool(bool=is_known)

    async def SetPlayerCapacity(self, request: alpha.Count) -> alpha.Empty:
        await self._store.change(capacity_changes.SetPlayerCapacity(request.count))
        return alpha.Empty()

    async def GetPlayerCapacity(self, _request: alpha.Empty) -> alpha.Count:
        return alpha.Count(count=self._players()["capacity"])

    async def GetPlayerCount(self, _request: alpha.Empty) -> alpha.Count:
        return alpha.Count(count=self._players()["count"])

    async def IsPlayerConnected(self, request: alpha.PlayerID) -> alpha.Bool:
        return alpha.Bool(bool=request.playerID in self._players()["ids"])

    async def GetConnectedPlayers(self, _request: alpha.Empty) -> alpha.PlayerIDList:
        return alpha.PlayerIDList(list=self._players()["ids"])

    def _players(self) -> Players:
        return capacity_changes.players_of(self._store.expected)


def unary_methods(store: Store, gates: Mapping[str, bool]) -> dict[str, Method]:
    """By name. A method whose feature gate is off is there too, and says so."""
    methods = {}
    for module, service, gate in (
        (stable, _Stable(store), None),
        (beta, _Beta(store), COUNTS_AND_LISTS),
        (alpha, _Alpha(store), PLAYER_TRACKING),
    ):
        declared = module.DESCRIPTOR.services_by_name["SDK"]
        for each in declared.methods:
            if not each.client_streaming and not each.server_streaming:
                call = _refusing(gate) if gate and not gates[gate] else getattr(service, each.name)
                request_type = getattr(module, each.input_type.name)
                is_large = each.output_type.name in ("GameServer", "List", "PlayerIDList")
                methods[each.name] = Method(f"/{declared.full_name}/{each.name}", request_type, call, is_large)
    return methods


def _refusing(gate: str) -> Callable[[Message], Awaitable[Message]]:
    async def refuse(_request: Message) -> Message:
        raise changes.RefusedError(f"{gate} not enabled; start the sidecar with the feature gate {gate}=true")

    return refuse


def _counter(server: GameServer, name: str) -> beta.Counter:
    counter = capacity_changes.counter_of(server, name)
    return beta.Counter(name=name, count=counter["count"], capacity=counter["capacity"])


def _list(server: GameServer, name: str) -> beta.List:
    entry = capacity_changes.list_of(server, name)
    return beta.List(name=name, capacity=entry["capacity"], values=entry["values"])
