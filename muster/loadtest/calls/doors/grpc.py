"""The allocator's gRPC service. Import this only after Locust has forked its workers: gRPC's threads do not survive."""

from pathlib import Path
from urllib.parse import urlsplit

import gevent
import grpc
from google.protobuf.json_format import ParseDict
from grpc.experimental.gevent import init_gevent

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import NO_SERVER
from muster.allocator.proto.allocation_pb2 import AllocationRequest, AllocationResponse
from muster.loadtest.calls.doors.request import Reply, Request
from muster.loadtest.recording.evidence import Outcome
from muster.loadtest.settings import CALL_TIMEOUT_SECONDS, Tls

_CHANNEL_OPTIONS = (
    # Channels to one address would otherwise share a connection, and so reach only one replica.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    # As for REST: the test measures the allocator, not a proxy.
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_reconnect_backoff_ms", 1000),
)

init_gevent()


class GrpcDoor:
    def __init__(self, request: Request, host: str, tls: Tls | None) -> None:
        url = urlsplit(host)
        secure = url.scheme == "https"
        target = "dns:///" + url.netloc.rpartition("@")[2] + ("" if url.port else ":443" if secure else ":80")
        if secure:
            channel = grpc.secure_channel(target, _credentials(tls), _CHANNEL_OPTIONS)
        else:
            channel = grpc.insecure_channel(target, _CHANNEL_OPTIONS)
        # Each call waits in one of gevent's threads. With too few, an answer would wait for a slower call.
        gevent.get_hub().threadpool.maxsize += 1
        self._request = request
        self._channel = channel
        self._allocate = channel.unary_unary(
            "/allocation.AllocationService/Allocate", AllocationRequest.SerializeToString, AllocationResponse.FromString
        )

    def allocate(self, ticket: str) -> Reply:
        message = ParseDict(self._request.for_allocator(ticket), AllocationRequest())
        try:
            server = self._allocate(message, timeout=CALL_TIMEOUT_SECONDS).gameServerName
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED or (error.details() or "").endswith(NO_SERVER):
                return Reply(Outcome.REFUSED)
            return Reply.failure(f"{error.code().name}: {error.details()}")
        return Reply(Outcome.ALLOCATED, server) if server else Reply.failure("OK: no gameServerName in the reply")


def _credentials(tls: Tls | None) -> grpc.ChannelCredentials:
    paths = (tls.issuer, tls.key or tls.certificate, tls.certificate) if tls else ()
    return grpc.ssl_channel_credentials(*(Path(path).read_bytes() if path else None for path in paths))
