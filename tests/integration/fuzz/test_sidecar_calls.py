"""Whatever a game sends gets an answer or a refusal with its cause, and leaves its server readable."""

import json
from urllib.parse import quote

import pytest
from grpclib.const import Status
from hypothesis import given
from hypothesis import strategies as st

from muster.sidecar.doors.grpc import GrpcService
from muster.sidecar.doors.methods import DEFAULT_GATES, unary_methods
from muster.sidecar.doors.rest import rest_app
from muster.sidecar.health import Health
from muster.sidecar.stores.local import LocalStore
from tests.integration.fuzz.serving import grpc_calls, http_calls
from tests.support.fuzzing import damaged, fuzz, json_bodies, keys, messages

CALLS = [
    ("POST", "/health", {"a": 1}),
    ("POST", "/reserve", {"seconds": 5}),
    ("PUT", "/metadata/label", {"key": "map", "value": "dunes"}),
    ("PUT", "/metadata/annotation", {"key": "note", "value": "café"}),
    ("PATCH", "/v1beta1/counters/rooms", {"count": 2, "capacity": "9", "countDiff": 1}),
    ("PATCH", "/v1beta1/lists/players", {"capacity": 5, "values": ["ann"]}),
    ("POST", "/v1beta1/lists/players:addValue", {"value": "bob"}),
    ("POST", "/v1beta1/lists/players:removeValue", {"value": "test0"}),
    ("PUT", "/alpha/player/capacity", {"count": 5}),
    ("POST", "/alpha/player/disconnect", {"playerID": "ann"}),
    ("POST", "/alpha/player/connect", {"playerID": "ann"}),
]
NAMED = ["/v1beta1/counters/", "/v1beta1/lists/", "/alpha/player/connected/", "/"]
STORE = LocalStore(None)
FIRST = STORE.stored | {"status": STORE.stored["status"] | {"players": {"count": 0, "capacity": 2, "ids": []}}}
METHODS = unary_methods(STORE, dict.fromkeys(DEFAULT_GATES, True))


@pytest.fixture(scope="module")
def rest():
    with http_calls(rest_app(METHODS, STORE, Health())) as call:
        yield call


@pytest.fixture(scope="module")
def grpc():
    with grpc_calls(GrpcService(METHODS, STORE, Health())) as call:
        yield call


def require_outcome(status, reply):
    # A refusal by the rules is a 500, as in Agones.
    assert status == 200 or (status in (400, 404, 413, 500, 501) and reply["message"])


@pytest.mark.parametrize(("method", "path", "body"), CALLS)
def test_the_undamaged_calls_succeed(rest, method, path, body):
    STORE.stored = FIRST
    assert rest(method, path, json.dumps(body))[0] == 200


@fuzz
@given(calls=st.lists(st.one_of(st.tuples(st.just(m), st.just(p), json_bodies(b)) for m, p, b in CALLS), max_size=4))
def test_rest_bodies(rest, calls):
    STORE.stored = FIRST
    for call in calls:
        require_outcome(*rest(*call))
    assert rest("GET", "/gameserver", None)[0] == 200


@fuzz
@given(method=st.sampled_from(["GET", "PATCH"]), route=st.sampled_from(NAMED), name=keys)
def test_rest_paths(rest, method, route, name):
    STORE.stored = FIRST
    require_outcome(*rest(method, route + quote(name[:500], safe="", errors="surrogatepass"), b'{"capacity": 1}'))


def calls_of(method):
    fields = messages(method.request_type.DESCRIPTOR, ["rooms", "players", "capacity", "values", "test0"])
    whole = fields.map(lambda each: method.request_type(**each).SerializeToString())
    return st.tuples(st.just(method.path), whole | whole.flatmap(damaged))


@fuzz
@given(calls=st.lists(st.one_of(map(calls_of, METHODS.values())), max_size=6))
def test_grpc(grpc, calls):
    STORE.stored = FIRST
    for call in calls:
        status, reply = grpc(*call)
        assert status == Status.OK or (status in (Status.INVALID_ARGUMENT, Status.UNKNOWN) and reply)
    assert grpc(METHODS["GetGameServer"].path, b"")[0] == Status.OK
