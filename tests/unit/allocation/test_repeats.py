"""Bodies that are parsed only once."""

import time
from dataclasses import replace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from muster.allocator.calls import Mode
from muster.allocator.peer_protocol import decode_call, encode_call
from muster.allocator.repeats import parsing_once


@pytest.mark.parametrize(
    ("bodies", "parses"),
    [
        ([b"a", b"b", b"a"], 2),
        ([b"a" * 2049] * 2, 2),
        ([b"a", *(b"%d" % number for number in range(256)), b"a"], 258),
    ],
    ids=["repeated", "too long to keep", "pushed out"],
)
def test_only_recent_short_bodies_are_kept(bodies, parses):
    parsed = []
    parse = parsing_once(lambda body: parsed.append(body) or body.upper())
    assert list(map(parse, bodies)) == [body.upper() for body in bodies]
    assert len(parsed) == parses


def test_a_repeated_call_that_waits_has_its_own_place_in_the_line(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 100)
    body = encode_call(replace(parse_request({"waitSeconds": 30}, "games"), arrived=95), Mode.ALLOCATE)
    assert decode_call(body)[0].arrived == 95
    monkeypatch.setattr(time, "monotonic", lambda: 200)
    assert decode_call(body)[0].arrived == 195
