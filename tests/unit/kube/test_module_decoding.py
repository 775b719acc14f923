"""The modules' client reads objects of any depth."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._kube.decoding import MAX_DEPTH, decode, reaches_a_cut
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import set_aside_reason

NEIGHBOUR = {"metadata": {"name": 'a "[{ \\', "labels": {"é": "]]"}}}


def nested(levels, opening, closing):
    """An object of that many levels, itself included."""
    return b'{"metadata": {}, "deep": %s1%s, "last": "]"}' % (opening * (levels - 1), closing * (levels - 1))


@pytest.mark.parametrize("brackets", [(b"[", b"]"), (b'{"a}":', b"}")])
@pytest.mark.parametrize("levels", [MAX_DEPTH + 1, 600, 1000, 9000])
def test_a_deep_object_is_cut_and_marked_and_its_neighbours_are_whole(levels, brackets):
    deep, neighbour = nested(levels, *brackets), json.dumps(NEIGHBOUR).encode()
    first, odd, last = decode(b'{"items": [%s, %s, %s]}' % (neighbour, deep, neighbour))["items"]
    assert first == last == NEIGHBOUR
    assert odd == decode(deep)
    assert (odd["last"], reaches_a_cut(odd), reaches_a_cut(first)) == ("]", True, False)
    assert "more than 100 levels" in set_aside_reason(odd)


def test_an_object_at_the_limit_is_whole():
    content = nested(MAX_DEPTH, b"[", b"]")
    assert decode(content) == json.loads(content)


@pytest.mark.parametrize("content", [b"", b"<html>", b"[]", b"[" * 9000, b'{"a":' * 9000])
def test_what_is_no_json_object_gives_none(content):
    assert decode(content) is None
