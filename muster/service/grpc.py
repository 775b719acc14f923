"""What our gRPC servers add to grpclib.

grpclib has no public way to limit a request's size, to answer an unknown method, to send GOAWAY, to reach a call's
socket, or to serve a connection that was accepted elsewhere. This file uses the private `_stream`, `_mapping`,
`_connection`, `_transport` and `_protocol_factory` for those, so pyproject.toml pins grpclib. Before raising the pin,
check them, and also the undocumented `Channel.__connect__`, by which the allocator connects to another cluster before
it sends a request.
"""

import struct
from asyncio import Transport, WriteTransport
from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol, TypeVar

from google.protobuf.message import DecodeError, Message
from grpclib.config import Configuration
from grpclib.const import Cardinality, Handler, Status
from grpclib.exceptions import GRPCError
from grpclib.protocol import H2Protocol
from grpclib.server import Server, Stream

_FRAME_HEADER = struct.Struct(">?I")
# A GOAWAY frame with no error, which names the highest possible stream. So it refuses no call that is on its way.
_GO_AWAY = bytes.fromhex("000008 07 00 00000000 7fffffff 00000000")

_Message = TypeVar("_Message", bound=Message)


class Service(Protocol):
    def __mapping__(self) -> Mapping[str, Handler]: ...


class GrpcServer(Server):
    def __init__(self, services: Collection[Service], config: Configuration | None = None) -> None:
        super().__init__(services, config=config)
        self._mapping = _Routes(self._mapping)

    def new_protocol(self) -> H2Protocol:
        """The protocol for one connection that the caller has accepted itself."""
        return self._protocol_factory()


def transport_of(call: Stream[Any, Any]) -> Transport:
    return call.peer._transport


def ask_to_leave(protocol: H2Protocol, transport: WriteTransport) -> None:
    """Tell the client to send new calls elsewhere. h2's own way to send GOAWAY would end the calls in progress."""
    if not transport.is_closing():
        protocol.connection.flush()
        transport.write(_GO_AWAY)


def say_last_call(protocol: H2Protocol) -> None:
    """Before a connection is closed, name the last call that we read. The client then repeats later ones elsewhere."""
    if not protocol.connection.is_closing():
        protocol.connection._connection.close_connection()
        protocol.connection.flush()


class _Routes(dict[str, Handler]):
    """grpclib's own answer to an unknown method has no content type, so some clients cannot read its status."""

    def get(self, path: str, _default: object = None, /) -> Handler:
        return self[path] if path in self else Handler(_unknown, Cardinality.STREAM_STREAM, Message, Message)


async def _unknown(_call: Stream[Message, Message]) -> None:
    raise GRPCError(Status.UNIMPLEMENTED, "there is no such method; the client may be newer than this server")


def too_large(max_bytes: int, status: Status) -> GRPCError:
    return GRPCError(status, f"the request is too large; the limit is {max_bytes} bytes")


async def receive(
    call: Stream[Any, Any],
    kind: type[_Message],
    max_bytes: int,
    if_too_large: Status = Status.INVALID_ARGUMENT,
    admit: Callable[[int], None] | None = None,
) -> _Message | None:
    """Use this instead of `recv_message`, which buffers whatever length a client announces.

    `admit` is given that length, and may raise to refuse the message.
    """
    read = call._stream.recv_data
    try:
        if not (header := await read(_FRAME_HEADER.size)):
            return None
        compressed, length = _FRAME_HEADER.unpack(header)
        if compressed:
            raise GRPCError(Status.UNIMPLEMENTED, "compressed requests are not supported; turn compression off")
        if length > max_bytes:
            raise too_large(max_bytes, if_too_large)
        if admit:
            admit(length)
        if len(body := await read(length)) < length:
            raise DecodeError
        return kind.FromString(body)
    except (AssertionError, DecodeError):  # grpclib asserts that a frame is whole
        raise GRPCError(Status.INVALID_ARGUMENT, f"the request is not a valid {kind.DESCRIPTOR.name} message") from None
