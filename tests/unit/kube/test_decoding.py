import orjson
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import set_aside_reason
from muster.kube.decoding import decode


def test_numbers_beside_a_deep_value_are_read_as_they_are_elsewhere():
    numbers = b"[1, 0.5, 1e3, -9223372036854775808, 100000000000000000000]"
    document = decode(b'{"numbers": ' + numbers + b', "deep": ' + b"[" * 1100 + b"]" * 1100 + b"}")
    assert repr(document["numbers"]) == repr(decode(numbers))


def test_an_absurdly_nested_item_does_not_hide_its_neighbours():
    items = decode(b'[{"a": "]}\\"["}, {"deep": ' + b"[" * 5000 + b"]" * 5000 + b', "after": 1}, {"b": 2}]')
    assert (items[0], items[1]["after"], items[2]) == ({"a": ']}"['}, 1, {"b": 2})
    with pytest.raises(ValueError, match="not JSON"):
        decode(b'{"cut": [')


@pytest.mark.parametrize("depth", [300, 1000, 5000])
@pytest.mark.parametrize("wrapper", [b"%s", b'{"type": "ADDED", "object": %s}', b'{"items": [{"metadata": {}}, %s]}'])
def test_a_deep_object_is_marked_and_can_be_written_again(depth, wrapper):
    document = decode(wrapper % (b'{"metadata": {}, "status": ' + b'{"a":' * depth + b"1" + b"}" * depth + b"}"))
    *neighbours, deep = document.get("items") or [document.get("object", document)]
    assert set_aside_reason(deep) == "one of its fields is nested more than 128 levels deep"
    assert not any(map(set_aside_reason, neighbours))
    assert orjson.loads(orjson.dumps(document)) == document
