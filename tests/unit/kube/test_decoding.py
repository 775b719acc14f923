import pytest

from muster.kube.decoding import decode


def test_an_absurdly_nested_item_does_not_hide_its_neighbours():
    items = decode(b'[{"a": "]}\\"["}, {"deep": ' + b"[" * 5000 + b"]" * 5000 + b', "after": 1}, {"b": 2}]')
    assert (items[0], items[1]["after"], items[2]) == ({"a": ']}"['}, 1, {"b": 2})
    with pytest.raises(ValueError, match="not JSON"):
        decode(b'{"cut": [')
