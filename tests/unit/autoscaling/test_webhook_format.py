"""What an autoscaler sends to a webhook or a Wasm module, and which replies it accepts."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.webhook_format import (
    replicas_in,
    url_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from tests.support.autoscalers import REQUEST, wants


def test_the_request_has_the_public_status():
    status = {"replicas": 5, "readyReplicas": 0, "reservedReplicas": 0, "allocatedReplicas": 3}
    status |= {"allocations": 41, "totalAllocations": 41}
    request = {"uid": "u", "name": "arena", "namespace": "games", "status": status, "labels": {"tier": "eu"}}
    assert json.loads(REQUEST) == {"request": request, "response": None}


@pytest.mark.parametrize(
    ("fields", "bundle", "url"),
    [
        ({"path": "scale"}, "", "http://sizer.games.svc:8000/scale"),
        ({"path": "/a/b", "port": 443}, "eA==", "https://sizer.games.svc:443/a/b"),
        ({}, "", "http://sizer.games.svc:8000/"),
    ],
)
def test_a_service_s_address(fields, bundle, url):
    assert url_of({"service": {"name": "sizer", "namespace": "games"} | fields, "caBundle": bundle}) == url


@pytest.mark.parametrize(
    ("reply", "replicas"),
    [
        (wants(7), 7),
        (wants(0), 0),
        (wants(7.0), 7),
        (b'{"response": {"scale": false, "replicas": 0}}', None),
        (b'{"request": {}, "Response": {"Scale": true, "Replicas": 3}}', 3),
    ],
)
def test_usable_replies(reply, replicas):
    assert replicas_in(reply) == replicas


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        *[(wants(bad), "response.replicas: must be") for bad in (-1, 100_001, 2.5, True, "many", [3], float("inf"))],
        (wants(None), "response.replicas: is required"),
        (b'{"response": {"scale": "yes", "replicas": 3}}', "response.scale"),
        *[(bad, "response: ") for bad in (b"{}", b"[]", b"7", b'{"response": null}', b'{"response": 3}')],
        *[(bad, "not JSON") for bad in (b"", b"<html>", b"\xff\xfe\xfd", b"[" * 100_000)],
    ],
    ids=lambda value: repr(value)[:60],
)
def test_absurd_replies(reply, words):
    with pytest.raises(InvalidError, match=words):
        replicas_in(reply)
