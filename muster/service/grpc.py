"""What our gRPC servers add to grpclib: a limit on a request's size, and a readable answer to an unknown method."""

import struct
from collections.abc import Collection
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from grpclib.const import Cardinality, Handler, Status
from grpclib.exceptions import GRPCError
from grpclib.server import Server, Stream

_FRAME_HEADER = struct.Struct(">?I")

_Message = TypeVar("_Message", bound=Message)


class GrpcServer(Server):
    def __init__(self, services: Collection[Any]) -> None:
        super().__init__(services)
        self._mapping = _Routes(self._mapping)


class _Routes(dict[str, Handler]):
    """grpclib's own answer to an unknown method has no content type, so some clients cannot read its status."""

    def get(self, path: str, _default: object = None, /) -> Handler:
        return self[path] if path in self else Handler(_unknown, Cardinality.STREAM_STREAM, Message, Message)


async def _unknown(_call: Stream[Any, Any]) -> None:
    raise GRPCError(Status.UNIMPLEMENTED, "there is no such method; the client may be newer than this server")


def too_large(max_bytes: int, status: Status) -> GRPCError:
    return GRPCError(status, f"the request is too large; the limit is {max_bytes} bytes")


async def receive(
    call: Stream[Any, Any], kind: type[_Message], max_bytes: int, if_too_large: Status = Status.INVALID_ARGUMENT
) -> _Message | None:
    """In place of `recv_message`, which would buffer any length that a client announces."""
    read = call._stream.recv_data
    try:
        if not (header := await read(_FRAME_HEADER.size)):
            return None
        compressed, length = _FRAME_HEADER.unpack(header)
        if compressed:
            raise GRPCError(Status.UNIMPLEMENTED, "compressed requests are not supported; turn compression off")
        if length > max_bytes:
            raise too_large(max_bytes, if_too_large)
        if len(body := await read(length)) < length:
            raise DecodeError
        return kind.FromString(body)
    except (AssertionError, DecodeError):  # grpclib asserts that a frame is whole
        raise GRPCError(Status.INVALID_ARGUMENT, f"the request is not a valid {kind.DESCRIPTOR.name} message") from None
