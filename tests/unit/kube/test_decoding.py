import pytest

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
