"""One attempt to allocate, through each way in. Outcomes are named by their HTTP status, whatever the door."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import aiohttp
import orjson
from google.protobuf.json_format import MessageToDict, ParseDict
from grpclib import GRPCError, Status
from grpclib.client import Channel
from grpclib.exceptions import StreamTerminatedError

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import protobuf_json
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import UNALLOCATED
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATIONS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from chaos.audit.evidence import Answer
from chaos.errors import RunError
from muster.allocator.proto.allocation_grpc import AllocationServiceStub
from muster.allocator.proto.allocation_pb2 import AllocationRequest
from muster.kube import ApiError, Client

OK, NO_SERVER = "200", "429"

# This is shorter than a failover, so that a retry races with the attempt that it replaces.
_PATIENCE_SECONDS = 2.5
_TIMED_OUT, _LOST = "timed out", "connection lost"

_Outcome: TypeAlias = tuple[str, Answer | None]


@dataclass(frozen=True)
class Door:
    name: str
    attempt: Callable[[str, Json, int], Awaitable[_Outcome]]
    """Takes a namespace, a GameServerAllocation's spec and a number that chooses the replica."""


def rest_door(http: aiohttp.ClientSession, urls: Sequence[str]) -> Door:
    async def attempt(namespace: str, spec: Json, replica: int) -> _Outcome:
        url, request = f"{urls[replica % len(urls)]}/gameserverallocation", protobuf_json(spec, namespace)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), http.post(url, data=orjson.dumps(request)) as reply:
                body = await reply.read()
        except TimeoutError:
            return _TIMED_OUT, None
        except (aiohttp.ClientError, OSError):
            return _LOST, None
        return str(reply.status), _answer(orjson.loads(body)) if reply.status == 200 else None

    return Door("rest", attempt)


def grpc_door(channels: Sequence[Channel]) -> Door:
    stubs = [AllocationServiceStub(channel) for channel in channels]

    async def attempt(namespace: str, spec: Json, replica: int) -> _Outcome:
        request = ParseDict(protobuf_json(spec, namespace), AllocationRequest())
        try:
            reply = await stubs[replica % len(stubs)].Allocate(request, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            return _TIMED_OUT, None
        except (StreamTerminatedError, OSError):
            return _LOST, None
        except GRPCError as error:
            return NO_SERVER if error.status is Status.RESOURCE_EXHAUSTED else f"gRPC {error.status.name}", None
        return OK, _answer(MessageToDict(reply))

    return Door("grpc", attempt)


def kubernetes_door(client: Client) -> Door:
    async def attempt(namespace: str, spec: Json, _replica: int) -> _Outcome:
        request = {"apiVersion": ALLOCATIONS.api_version, "kind": ALLOCATIONS.kind, "spec": spec}
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                status = (await client.request("POST", ALLOCATIONS.path(namespace), request))["status"]
        except TimeoutError:
            return _TIMED_OUT, None
        except ApiError as error:
            return str(error.status or _LOST), None
        if status["state"] == ALLOCATED:
            return OK, _answer(status)
        return NO_SERVER if status["state"] == UNALLOCATED else status["state"], None

    return Door("kubernetes", attempt)


def module_door() -> Door:
    """The module writes to the servers itself, and so competes with the allocator's leader."""

    async def attempt(namespace: str, spec: Json, _replica: int) -> _Outcome:
        options = {name: spec[name] for name in ("selectors", "scheduling", "metadata")}
        result = await _run_module(options | {"namespace": namespace, "request_id": spec["requestId"]})
        if result.get("outcome") != ALLOCATED:
            return NO_SERVER if result.get("outcome") == UNALLOCATED else "module failed", None
        server = result["gameserver"]
        return OK, Answer(server["name"], server["node_name"], tuple(each["port"] for each in server["ports"]))

    return Door("module", attempt)


async def _run_module(options: Json) -> Json:
    ansible = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "ansible", "adhoc", "localhost", "--module-name=muster.agones.allocation"),
        f"--args={orjson.dumps(options).decode()}",
        env=os.environ | {"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    output, errors = await ansible.communicate()
    try:
        result: Json = orjson.loads(b"{" + output.rpartition(b" => {\n")[2])
    except orjson.JSONDecodeError:
        raise RunError(f"ansible gave no result: {(output + errors).decode()}") from None
    return result


def _answer(reply: Json) -> Answer:
    return Answer(reply["gameServerName"], reply["nodeName"], tuple(each["port"] for each in reply["ports"]))
