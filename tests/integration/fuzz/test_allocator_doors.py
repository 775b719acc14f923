"""Whatever reaches a door gets a server or a refusal with its cause."""

import json
import random

import orjson
import pytest
from grpclib.const import Status
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import (
    parse_request,
    request_as_json,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import allocation_result
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated
from muster.allocator.doors.grpc import GrpcDoor
from muster.allocator.doors.kubernetes import aggregated_app
from muster.allocator.doors.rest import ROUTE, rest_app
from muster.allocator.errors import AllocationError, Code
from muster.allocator.messages import read_request, request_message
from muster.allocator.proto.allocation_pb2 import AllocationRequest, AllocationResponse
from tests.integration.fuzz.serving import grpc_calls, http_calls
from tests.support.fuzzing import (
    ALLOCATION,
    ALLOCATION_SPEC,
    damaged,
    fuzz,
    json_bodies,
    merge_bomb,
    messages,
    yaml_bodies,
)
from tests.support.objects import rooms, server

REQUEST = ALLOCATION_SPEC | {"namespace": "games"}
MESSAGE = request_message(parse_request(REQUEST)).SerializeToString()
ALLOCATE = "/allocation.AllocationService/Allocate"
ALLOCATIONS = "/apis/allocation.agones.dev/v1/namespaces/games/gameserverallocations"
SERVER = server("a", labels={"mode": "duel"}, counters=rooms(1), lists={"players": {"values": ["ann"], "capacity": 9}})


async def allocate(request, _mode):
    """Takes a parsed request through all that the allocator does with one, short of the write."""
    forwarded = orjson.loads(orjson.dumps(request_as_json(request)))
    assert request_as_json(parse_request(forwarded, request.namespace)) == forwarded
    assert read_request(request_message(request)).selectors == request.selectors
    if not (chosen := Candidates([SERVER]).choose(request, random.Random(0))):
        raise AllocationError(Code.RESOURCE_EXHAUSTED, "no server")
    return allocation_result(allocated(chosen, request, 0))


@pytest.fixture(scope="module")
def rest():
    with http_calls(rest_app(allocate, Code.RESOURCE_EXHAUSTED)) as call:
        yield call


@pytest.fixture(scope="module")
def aggregated():
    with http_calls(aggregated_app(allocate, lambda _certificate: True)) as call:
        yield call


@pytest.fixture(scope="module")
def grpc():
    with grpc_calls(GrpcDoor(allocate, Code.RESOURCE_EXHAUSTED)) as call:
        yield call


def test_the_undamaged_requests_get_the_server(rest, aggregated, grpc):
    assert rest("POST", ROUTE, json.dumps(REQUEST))[1]["gameServerName"] == "a"
    for content_type in ("application/json", "application/yaml"):
        assert aggregated("POST", ALLOCATIONS, json.dumps(ALLOCATION), content_type)[1]["metadata"]["name"] == "a"
    assert AllocationResponse.FromString(grpc(ALLOCATE, MESSAGE)[1]).gameServerName == "a"


@fuzz
@given(body=json_bodies(REQUEST))
def test_rest(rest, body):
    status, reply = rest("POST", ROUTE, body)
    assert status in (200, 400, 413, 429)
    assert reply["gameServerName" if status == 200 else "message"]


@fuzz
@given(body=json_bodies(ALLOCATION))
def test_aggregated_json(aggregated, body):
    require_outcome(*aggregated("POST", ALLOCATIONS, body))


@fuzz
@given(body=yaml_bodies(ALLOCATION))
@example(body=b"spec: {strict: 0x" + b"f" * 4000 + b"}")
@example(body=b"spec: 1" + b":59" * 300 + b".5")
@example(body=merge_bomb(60))
def test_aggregated_yaml(aggregated, body):
    require_outcome(*aggregated("POST", ALLOCATIONS, body, "application/yaml"))


def require_outcome(status, reply):
    assert status in (201, 400, 413, 422)
    assert reply["status"]["state"] in ("Allocated", "UnAllocated") if status == 201 else reply["message"]


@st.composite
def with_one_odd_field(draw):
    """Random in all fields, a message would nearly always be refused for the first."""
    fields = draw(messages(AllocationRequest.DESCRIPTOR, ["games", "rooms", "players", "Increment", "duel"]))
    chosen = draw(st.sampled_from(sorted(fields))) if fields else None
    return MESSAGE + AllocationRequest(**{chosen: fields[chosen]} if chosen else {}).SerializeToString()


@fuzz
@given(message=with_one_odd_field() | damaged(MESSAGE))
def test_grpc(grpc, message):
    status, reply = grpc(ALLOCATE, message)
    assert status in (Status.OK, Status.INVALID_ARGUMENT, Status.RESOURCE_EXHAUSTED)
    assert reply
