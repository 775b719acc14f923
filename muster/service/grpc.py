"""Reading a gRPC request with a limit on its size."""

import struct
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from grpclib.const import Status
from grpclib.exceptions import GRPCError
from grpclib.server import Stream

_FRAME_HEADER = struct.Struct(">?I")

_Message = TypeVar("_Message", bound=Message)


async def receive(call: Stream[Any, Any], kind: type[_Message], max_bytes: int) -> _Message | None:
    """In place of `recv_message`, which would buffer any length that a client announces."""
    read = call._stream.recv_data
    try:
        if not (header := await read(_FRAME_HEADER.size)):
            return None
        compressed, length = _FRAME_HEADER.unpack(header)
        if compressed:
            raise GRPCError(Status.UNIMPLEMENTED, "compressed requests are not supported; turn compression off")
        if length > max_bytes:
            raise GRPCError(Status.INVALID_ARGUMENT, f"the request is over the limit of {max_bytes} bytes")
        if len(body := await read(length)) < length:
            raise DecodeError
        return kind.FromString(body)
    except (AssertionError, DecodeError):  # grpclib asserts that a frame is whole
        raise GRPCError(Status.INVALID_ARGUMENT, f"the request is not a valid {kind.DESCRIPTOR.name} message") from None
