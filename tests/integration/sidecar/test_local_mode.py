"""Both transports, through a real sidecar in local mode."""

import json
import socket
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection

import aiohttp
import pytest
from grpclib.client import Channel
from grpclib.const import Cardinality, Status
from grpclib.encoding.base import CodecBase
from grpclib.exceptions import GRPCError

from muster.sandbox.ports import LOOPBACK
from muster.service.connections import REQUEST_SECONDS
from muster.sidecar.doors.errors import MAX_REQUEST_BYTES
from muster.sidecar.proto import beta_grpc, beta_pb2, stable_grpc, stable_pb2
from tests.support.games.sidecar import ALL_GATES, SIDECAR, running_sidecar
from tests.support.waiting import eventually

ROOMS, PLAYERS = "/v1beta1/counters/rooms", "/v1beta1/lists/players"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """For tests that change nothing."""
    with running_sidecar(tmp_path_factory.mktemp("sidecar"), "--local") as sidecar:
        yield sidecar
        assert sidecar.stop() == 0
        assert "exception" not in sidecar.log.read_text()


@pytest.fixture
def sidecar(tmp_path):
    with running_sidecar(tmp_path, "--local", ALL_GATES) as started:
        yield started


def test_the_server_is_written_as_agones_writes_it(shared):
    server = shared.ok("GET", "/gameserver")
    assert int(server["object_meta"].pop("creation_timestamp")) > 0
    assert server == {
        "object_meta": {
            "name": "local",
            "namespace": "default",
            "uid": "1234",
            "resource_version": "v1",
            "generation": "1",
            "deletion_timestamp": "0",
            "annotations": {"annotation": "true"},
            "labels": {"islocal": "true"},
        },
        "spec": {
            "health": {"disabled": False, "period_seconds": 3, "failure_threshold": 5, "initial_delay_seconds": 10}
        },
        "status": {
            "state": "Ready",
            "address": "127.0.0.1",
            "addresses": [],
            "ports": [{"name": "default", "port": 7777}],
            "players": None,
            "counters": {"rooms": {"count": "1", "capacity": "10"}},
            "lists": {"players": {"capacity": "100", "values": ["test0", "test1", "test2"]}},
        },
    }


def test_every_rest_route(sidecar):
    def listed(capacity, *values):
        return {"name": "players", "capacity": str(capacity), "values": list(values)}

    for method, path, body, reply in [
        ("POST", "/health", b"{} {}\n{}", {}),
        ("POST", "/health", None, {}),
        ("PUT", "/metadata/label", {"key": "map", "value": "dust", "unknown": 1}, {}),
        ("PUT", "/metadata/annotation", {"key": "motd", "value": "hello there"}, {}),
        (
            "PATCH",
            ROOMS,
            {"capacity": "20", "count": 0, "countDiff": "3"},
            {"name": "rooms", "count": "3", "capacity": "20"},
        ),
        ("GET", ROOMS, None, {"name": "rooms", "count": "3", "capacity": "20"}),
        ("PATCH", PLAYERS, {"values": ["new", "test1"]}, listed(100, "test1", "new")),
        ("PATCH", PLAYERS, {"capacity": 3, "name": "ignored"}, listed(3, "test1", "new")),
        ("POST", f"{PLAYERS}:addValue", {"value": "x"}, listed(3, "test1", "new", "x")),
        ("POST", f"{PLAYERS}:removeValue", {"value": "new"}, listed(3, "test1", "x")),
        ("GET", PLAYERS, None, listed(3, "test1", "x")),
        ("PATCH", PLAYERS, {"values": [], "capacity": 0}, listed(0)),
        ("PUT", "/alpha/player/capacity", {"count": 5}, {}),
        ("GET", "/alpha/player/capacity", None, {"count": "5"}),
        ("POST", "/alpha/player/connect", {"playerID": "{a b/c}"}, {"bool": True}),
        ("GET", "/alpha/player/connected/%7Ba%20b%2Fc%7D", None, {"bool": True}),
        ("GET", "/alpha/player/connected", None, {"list": ["{a b/c}"]}),
        ("GET", "/alpha/player/count", None, {"count": "1"}),
        ("POST", "/alpha/player/disconnect", {"playerID": "z"}, {"bool": False}),
    ]:
        assert sidecar.ok(method, path, body) == reply, path
    metadata = sidecar.ok("GET", "/gameserver")["object_meta"]
    assert metadata["labels"]["agones.dev/sdk-map"] == "dust"
    assert metadata["annotations"]["agones.dev/sdk-motd"] == "hello there"

    for path, state in [
        ("/allocate", "Allocated"),
        ("/shutdown", "Shutdown"),
        ("/ready", "Ready"),
        ("/reserve", "Reserved"),
    ]:
        assert (sidecar.ok("POST", path), sidecar.state()) == ({}, state)
    sidecar.ok("POST", "/reserve", {"seconds": 1})
    eventually(lambda: sidecar.state() == "Ready")


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code", "words"),
    [
        ("POST", "/ready", b"{", 400, 3, "not valid JSON"),
        ("POST", "/ready", b"\xff\xfe", 400, 3, "not valid JSON"),
        ("POST", "/ready", b"[" * 100_000, 400, 3, "not valid JSON"),
        ("POST", "/ready", b"[]", 400, 3, "must be a mapping"),
        ("POST", "/health", b"ping", 400, 3, "must be JSON objects"),
        ("POST", "/health", b'{"a":' * 5000, 400, 3, "must be JSON objects"),
        ("POST", "/reserve", {"seconds": "soon"}, 400, 3, "seconds"),
        ("POST", "/reserve", {"seconds": 2**70}, 400, 3, "seconds"),
        ("POST", "/reserve", {"seconds": 1.5}, 400, 3, "seconds"),
        ("POST", "/reserve", {"seconds": "1e999"}, 400, 3, "seconds"),
        ("PUT", "/metadata/label", {"key": 1}, 400, 3, "key"),
        ("PUT", "/metadata/label", b'{"key":"\\ud800"}', 400, 3, "not valid JSON"),
        ("PUT", "/metadata/label", {}, 400, 3, "invalid label"),
        ("PUT", "/metadata/annotation", {"key": "k", "value": "x" * 300_000}, 400, 3, "at most 258048 bytes"),
        ("PUT", "/metadata/annotation", {"key": "k", "value": "x" * MAX_REQUEST_BYTES}, 413, 8, "too large"),
        ("PATCH", ROOMS, {}, 500, 2, "invalid argument"),
        ("PATCH", ROOMS, {"count": {"value": [1]}}, 400, 3, "count"),
        ("PATCH", ROOMS, {"countDiff": 2**63 - 1}, 500, 2, "out of range"),
        ("PATCH", PLAYERS, {}, 500, 2, "invalid argument"),
        ("PATCH", PLAYERS, {"values": [None]}, 400, 3, "values"),
        ("PATCH", "/v1beta1/lists/none", {"capacity": 1}, 500, 2, "not found: list"),
        ("GET", "/v1beta1/counters/%ff", None, 500, 2, "counter not found"),
        ("GET", "/alpha/player/count", None, 500, 2, "PlayerTracking not enabled"),
        ("GET", "/nowhere", None, 404, 5, "no route"),
        ("GET", "/ready", None, 501, 12, "takes POST"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_rest_call_gets_a_clear_error(shared, method, path, body, status, code, words):
    before = shared.ok("GET", "/gameserver")
    got, reply = shared.call(method, path, body)
    assert (got, reply["code"], reply["details"]) == (status, code, [])
    assert words in reply["message"]
    assert shared.ok("GET", "/gameserver") == before


class RawCodec(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message, _type):
        return message

    decode = encode


@pytest.mark.parametrize(
    ("method", "frame", "status"),
    [
        ("SetLabel", b"\0\0\0\0\2\xff\xff", Status.INVALID_ARGUMENT),
        ("SetLabel", b"\0\0\0\0\3\x0a\x01\xff", Status.INVALID_ARGUMENT),
        ("Ready", b"\0\0\0\0\x09", Status.INVALID_ARGUMENT),
        ("Ready", b"\0\0", Status.INVALID_ARGUMENT),
        ("Ready", b"", Status.INVALID_ARGUMENT),
        ("Health", b"\0\xff\xff\xff\xff", Status.RESOURCE_EXHAUSTED),
        ("Ready", b"\1\0\0\0\0", Status.UNIMPLEMENTED),
        ("Teleport", b"\0\0\0\0\0", Status.UNIMPLEMENTED),
    ],
)
async def test_a_bad_grpc_call_gets_a_clear_error(shared, method, frame, status):
    async def send(channel):
        async with channel.request(f"/agones.dev.sdk.SDK/{method}", Cardinality.STREAM_UNARY, bytes, bytes) as call:
            await call.send_request()
            await call._stream.send_data(frame)
            await call.end()
            await call.recv_message()

    async with Channel(LOOPBACK, shared.grpc_port, codec=RawCodec()) as channel:
        with pytest.raises(GRPCError) as failure:
            await send(channel)
    assert failure.value.status == status
    assert failure.value.message
    assert ("no such method" in failure.value.message) == (method == "Teleport")


async def test_grpc_serves_on_after_an_oversized_call_and_stray_bytes(shared):
    with socket.create_connection((LOOPBACK, shared.grpc_port)) as stray:
        stray.sendall(b"GET / HTTP/1.1\r\n\r\n")
    async with Channel(LOOPBACK, shared.grpc_port) as channel:
        sdk = stable_grpc.SDKStub(channel)
        with pytest.raises(GRPCError, match="too large"):
            await sdk.SetAnnotation(stable_pb2.KeyValue(key="k", value="x" * 2 * MAX_REQUEST_BYTES))
        with pytest.raises(GRPCError, match="update_mask has 'size'"):
            await beta_grpc.SDKStub(channel).UpdateList(
                beta_pb2.UpdateListRequest(list={}, update_mask={"paths": ["size"]})
            )
        assert (await sdk.GetGameServer(stable_pb2.Empty())).object_meta.name == "local"


async def test_all_three_watches_give_the_server_then_its_updates_and_end_with_the_sidecar(sidecar):
    async with (
        aiohttp.ClientSession(sidecar.url) as http,
        http.get("/watch/gameserver") as lines,
        http.ws_connect("/watch/gameserver", origin="https://example.com") as websocket,
        Channel(LOOPBACK, sidecar.grpc_port) as channel,
        stable_grpc.SDKStub(channel).WatchGameServer.open() as stream,
    ):
        await stream.send_message(stable_pb2.Empty(), end=True)
        await websocket.send_str("ignored")
        for state in ("Ready", "Allocated"):
            assert json.loads(await lines.content.readline())["result"]["status"]["state"] == state
            assert (await websocket.receive_json())["result"]["status"]["state"] == state
            assert (await stream.recv_message()).status.state == state
            if state == "Ready":
                sidecar.ok("POST", "/allocate")
        sidecar.process.terminate()
        # First, because grpclib discards what a closed connection has left unread.
        assert await stream.recv_message() is None
        await stream.recv_trailing_metadata()
        assert await lines.content.read() == b""
        assert (await websocket.receive()).type == aiohttp.WSMsgType.CLOSE
        assert sidecar.process.wait(10) == 0


def test_a_file_is_served_and_followed(tmp_path):
    file = tmp_path / "server.yml"
    file.write_text("kind: GameServer\nmetadata: {name: first, creationTimestamp: 2001-09-09T01:46:40Z}\n")
    with running_sidecar(tmp_path, "--local", "-f", str(file)) as sidecar:
        assert sidecar.ok("GET", "/gameserver")["object_meta"]["creation_timestamp"] == "1000000000"
        sidecar.ok("POST", "/ready")
        file.write_text("status: [")
        eventually(lambda: "keeping the last good" in sidecar.log.read_text())
        assert sidecar.state() == "Ready"
        file.write_text('{"status": {"state": "Allocated"}}')
        eventually(lambda: sidecar.state() == "Allocated")


@pytest.mark.parametrize(
    "text",
    [
        "kind: Fleet",
        "status: {ports: [{port: high}]}",
        "metadata: {creationTimestamp: 2001-13-45}",
        "status: {state: Reserved, reservedUntil: 5}",
    ],
)
def test_a_bad_file_is_named(tmp_path, text):
    (file := tmp_path / "server.yml").write_text(text)
    result = subprocess.run([*SIDECAR, "--local", "-f", file], capture_output=True, text=True, timeout=30, check=False)
    assert (result.returncode, result.stderr[:23]) == (2, "muster sidecar: --file:")


def test_a_pods_arguments_start_the_sidecar_and_load_nothing_heavy():
    argv = [sys.executable, "-X", "importtime", "-m", "muster", "--grpc-port=9357", "--http-port=9358"]
    result = subprocess.run(argv, env={}, capture_output=True, text=True, timeout=30, check=False)
    assert "muster sidecar: error: give --gameserver-name" in result.stderr
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "aiohttp.web" in imported
    assert not imported & {"yaml", "typer", "rich", "cryptography", "kubernetes", "ansible", "grpc"}


def test_one_request_of_health_pings_outlasts_the_limit_on_unfinished_requests(shared):
    def pings():
        for _ in range(int(1.5 * REQUEST_SECONDS) + 2):
            yield b"{}"
            time.sleep(1)

    with closing(HTTPConnection("127.0.0.1", shared.http_port, timeout=60)) as connection:
        connection.request("POST", "/health", pings())
        assert connection.getresponse().status == 200
