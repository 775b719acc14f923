"""One connection to a port that serves both REST and gRPC, which are told apart by the first bytes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from grpclib.protocol import H2Protocol

from muster.service.connections import Connections, Limited
from muster.service.grpc import ask_to_leave, say_last_call

_HTTP2_GREETING = b"PRI "
_PAUSE_IN_CALLS_SECONDS = 2
# grpclib's client drops a reply that it reads together with the GOAWAY.
_READ_REPLY_SECONDS = 0.1


class Switch(Limited):
    def __init__(
        self,
        connections: Connections,
        rest: Callable[[], asyncio.Protocol],
        grpc: Callable[[], H2Protocol],
        channels: set["Switch"],
    ) -> None:
        """It is a member of `channels` for as long as it serves gRPC."""
        super().__init__(connections, asyncio.Protocol())
        self._new_rest = rest
        self._new_grpc = grpc
        self._channels = channels
        self._grpc: H2Protocol | None = None
        self._first_bytes: bytes | None = b""

    def data_received(self, data: bytes) -> None:
        if self._first_bytes is not None:
            data = self._first_bytes = self._first_bytes + data
            if len(data) < len(_HTTP2_GREETING):
                return
            self._choose_protocol(data)
        if self._grpc is None:
            super().data_received(data)
            return
        # grpclib counts a stream as succeeded once the client has sent all of it. Pings and settings do not count.
        before = self._grpc.connection.streams_succeeded
        self._grpc.data_received(data)
        if self._grpc.connection.streams_succeeded > before:
            self._connections.mark_idle(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._channels.discard(self)
        super().connection_lost(error)

    def dismiss(self) -> None:
        if self._grpc:
            say_last_call(self._grpc)
        super().dismiss()

    async def send_away(self) -> None:
        """Send GOAWAY, if possible between two calls, because grpclib's clients end their calls when they get it."""
        if not (grpc := self._grpc):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_PAUSE_IN_CALLS_SECONDS):
                while grpc.processor.streams:
                    grpc.connection.stream_close_waiter.clear()
                    await grpc.connection.stream_close_waiter.wait()
                    await asyncio.sleep(_READ_REPLY_SECONDS)
        if self._transport:
            ask_to_leave(grpc, self._transport)

    def close(self) -> None:
        if self._grpc and self._transport:
            say_last_call(self._grpc)
            self._transport.close()

    def _choose_protocol(self, first_bytes: bytes) -> None:
        assert self._transport is not None
        self._first_bytes = None
        if first_bytes.startswith(_HTTP2_GREETING):
            self.inner = self._grpc = self._new_grpc()
            self._channels.add(self)
        else:
            self.inner = self._new_rest()
        self.inner.connection_made(self._transport)
