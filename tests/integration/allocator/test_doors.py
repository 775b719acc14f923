import json
import shutil
import socket
import ssl

import grpc
import pytest
import urllib3
from grpclib.health.v1.health_pb2 import HealthCheckResponse

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from muster.allocator.proto.allocation_pb2 import AllocationRequest, AllocationResponse
from tests.support.allocators import Pki, allocator
from tests.support.fleets import servers_of
from tests.support.servers import allocate, from_fleet
from tests.support.services import free_port, service
from tests.support.waiting import eventually

DIRECT = [("grpc.enable_http_proxy", 0)]


def call(channel, request, path="/allocation.AllocationService/Allocate"):
    """With gRPC's own C client. `request` is a message or its bytes."""
    body = request if isinstance(request, bytes) else request.SerializeToString()
    try:
        return AllocationResponse.FromString(channel.unary_unary(path)(body, timeout=30))
    except grpc.RpcError as error:
        return error.code().name, error.details()


def field(number, content):
    """A length-delimited protobuf field, put together by hand so that the numbers are checked too."""
    content = content.encode() if isinstance(content, str) else content
    return bytes([number << 3 | 2, len(content)]) + content


def test_grpc_on_the_rest_port(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=2, counters={"rooms": {"capacity": 5}}, labels={"tier": "gold"})
    selector = field(8, field(1, field(1, "tier") + field(2, "gold")))
    metadata = field(7, field(1, field(1, "map") + field(2, "dunes")))
    increment = field(10, field(1, "rooms") + field(2, field(1, field(1, "Increment")) + field(2, b"\x08\x02")))
    with grpc.insecure_channel(allocator_url.removeprefix("http://"), DIRECT) as channel:
        reply = call(channel, field(1, namespace) + selector + metadata + increment)
        (stored,) = servers_of(api, namespace, "arena", "Allocated")
        assert reply.SerializeToString().startswith(field(2, name_of(stored)))
        assert (reply.address, reply.ports[0].port) == (
            stored["status"]["address"],
            stored["status"]["ports"][0]["port"],
        )
        assert (reply.metadata.labels["map"], reply.counters["rooms"].count.value) == ("dunes", 2)

        again = AllocationRequest(**from_fleet(namespace, requestId="one", podMetadata={"labels": {"a": "b"}}))
        assert call(channel, again, "/allocation.RequestService/Find")[0] == "NOT_FOUND"
        name = allocate(allocator_url, namespace, requestId="one", podMetadata={"labels": {"a": "b"}})
        assert call(channel, again).gameServerName == name

        for request, code, words in [
            (AllocationRequest(namespace=namespace), "RESOURCE_EXHAUSTED", "no available"),
            (
                AllocationRequest(namespace=namespace, metadata={"labels": {"a$": ""}}),
                "INVALID_ARGUMENT",
                "metadata.labels",
            ),
            (AllocationRequest(namespace=namespace, scheduling=7), "INVALID_ARGUMENT", "scheduling"),
            (AllocationRequest(namespace="x" * 200_000), "INVALID_ARGUMENT", "limit"),
            (b"\xff\xff", "INVALID_ARGUMENT", "not a valid"),
        ]:
            answered, message = call(channel, request)
            assert (answered, words in message) == (code, True), message
        assert call(channel, b"", "/allocation.AllocationService/Teleport") == (
            "UNIMPLEMENTED",
            "there is no such method; the client may be newer than this server",
        )
        health = channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=30)
        assert HealthCheckResponse.FromString(health).status == HealthCheckResponse.SERVING


def over_tls(url, context, namespace):
    try:
        http = urllib3.PoolManager(ssl_context=context, retries=False)
        return http.request("POST", f"{url}/gameserverallocation", body=json.dumps(from_fleet(namespace))).status
    except (urllib3.exceptions.HTTPError, ssl.SSLError):
        return None


def test_only_a_trusted_certificate_gets_a_server_and_certificates_reload(
    api, sandbox, namespace, make_fleet, tmp_path
):
    make_fleet(replicas=2)
    first, second = Pki(tmp_path / "first"), Pki(tmp_path / "second")
    with allocator(sandbox, *first.flags, "--http-unallocated-status-code=404") as secure:
        assert over_tls(secure.url, first.context(), namespace) is None
        assert over_tls(secure.url, first.context(second), namespace) is None
        assert over_tls(secure.url.replace("https", "http"), None, namespace) is None
        assert servers_of(api, namespace, "arena", "Allocated") == []

        old_client = first.context(first)
        assert over_tls(secure.url, old_client, namespace) == 200
        files = [(first.folder / name).read_bytes() for name in ("ca.crt", "client.key", "client.crt")]
        with grpc.secure_channel(f"127.0.0.1:{secure.port}", grpc.ssl_channel_credentials(*files), DIRECT) as channel:
            assert call(channel, AllocationRequest(namespace=namespace)).gameServerName
        with socket.create_connection(("127.0.0.1", secure.port)) as plain:
            both = first.context(first, ["h2", "http/1.1"]).wrap_socket(plain, server_hostname="127.0.0.1")
            assert both.selected_alpn_protocol() == "http/1.1"
            both.close()

        (first.folder / "server.key").write_text("half written")
        eventually(lambda: "keeping the earlier" in secure.log())
        assert over_tls(secure.url, old_client, namespace) == 404
        old_client.load_verify_locations(second.folder / "ca.crt")
        shutil.copytree(second.folder, first.folder, dirs_exist_ok=True)
        eventually(lambda: over_tls(secure.url, second.context(second), namespace) == 404)
        assert over_tls(secure.url, old_client, namespace) is None


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "--client-ca"),
        (["--disable-mtls", "--tls-cert=/nowhere", "--tls-key=/nowhere"], "cannot load the TLS certificate"),
    ],
)
def test_an_allocator_without_its_certificates_does_not_start(sandbox, flags, words):
    with service(sandbox, "allocator", f"--http-port={free_port()}", *flags, wait=False) as refused:
        assert refused.process.wait(60) == 2
        assert words in refused.log()
