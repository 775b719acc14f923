"""Inputs that are nearly right, since those reach furthest into a parser, and the settings of every fuzz test."""

import json
import os

import yaml
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

fuzz = settings(
    max_examples=int(os.environ.get("MUSTER_FUZZ_EXAMPLES", "100")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

_AWKWARD = [
    *("", " ", "0", "-1", "1.5", "1e400", "٣", "²", "9" * 20, "9" * 5000, "true", "null", "a" * 64, "a" * 300),
    *("\x00", "\ud800", "\U0001f3ae", "\u212a", "a\n", "a/b/c", "..", "%", "{0}", "{", "muster/x", "agones.dev/fleet"),
    *(-1, 0, 1, 2, 1000, 1001, 2**31, 2**63 - 1, 2**63, -(2**63), 2**64, 10**400, 1e19, 1e308, -0.0, 0.5),
]
scalars = st.sampled_from(_AWKWARD) | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
keys = st.sampled_from([each for each in _AWKWARD if isinstance(each, str)]) | st.text(max_size=8)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=5
)

# What YAML has and JSON lacks.
_YAML_VALUES = [
    *("2026-01-01", "2026-13-45", "2026-01-01 10:00:00 +99", "1:30", "1" + ":59" * 300 + ".5", "0x" + "f" * 4000),
    *(
        "0o17",
        "0b_",
        "0x_",
        "1_",
        "._",
        ".inf",
        ".nan",
        "~",
        "=",
        "<<",
        "yes",
        "9" * 5000,
        '"\\ud800"',
        '"\\U99999999"',
    ),
    *("!!binary aGk=", "!!binary é", "!!set {a, b}", "!!omap [a: 1]", "!!pairs [a: 1]", "!!int x", '!!int ""'),
    *('!!float ""', "!!bool x", "!!timestamp x", "!!str [a]", "!!map x", "!!seq x", "!!null x", "!thing x"),
    *("&a [*a]", "&a {a: *a}", "&a {<<: *a}", "*missing", "{<<: 1}", "{<<: [1]}", "{1: 2, a: b}", "{~: 1}", "{[a]: 1}"),
    *("{2026-01-01: a}", "{? 0x" + "f" * 4000 + " : a}", "[" * 300 + "]" * 300),
]
_SPLINTERS = [
    *(each.encode() for each in ("{", "}", "[", "]", '"', "'", ":", ",", "\n", "\t", "\\", "- ", "? ", "&a ", "*a ")),
    *(each.encode() for each in ("!!", "#", "%", "|", "\n---\n", "\n...\n", "\n%YAML 9.9\n", "\ufeff", "\u2028")),
    *(b"\x00", b"\xff", b"\xff\xfe", b"\xed\xa0\x80", b"[" * 2000, b'{"a":' * 2000),
]
_PLACEHOLDER = "<value>"


def _paths(value, path=()):
    yield path
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in entries:
        yield from _paths(item, (*path, key))


def _edited(value, path, edit):
    if not path:
        return edit(value)
    copy = value.copy()
    copy[path[0]] = _edited(value[path[0]], path[1:], edit)
    return copy


@st.composite
def variants(draw, valid):
    """`valid` with a few of its parts replaced, renamed, repeated or left out."""

    def edit(part):
        how = draw(st.sampled_from(["replace", "rename", "remove", "repeat"]))
        if how in ("rename", "remove") and isinstance(part, dict) and part:
            key = draw(st.sampled_from(list(part)))
            renamed = {draw(keys | st.sampled_from([key.upper(), key[:-1]])): part[key]} if how == "rename" else {}
            return {name: item for name, item in part.items() if name != key} | renamed
        if how == "repeat" and isinstance(part, list):
            return part * draw(st.sampled_from([0, 2, 40]))
        return draw(scalars | values)

    for _ in range(draw(st.integers(1, 3))):
        valid = _edited(valid, draw(st.sampled_from(list(_paths(valid))[::-1])), edit)
    return valid


@st.composite
def damaged(draw, data):
    """`data` with a few runs of bytes replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        splinter = draw(st.sampled_from(_SPLINTERS) | st.binary(max_size=4))
        data = data[:start] + splinter + data[start + draw(st.sampled_from([0, 1, 4, len(data)])) :]
    return data


def json_bodies(valid):
    return variants(valid).map(lambda each: json.dumps(each).encode()) | damaged(json.dumps(valid).encode())


def yaml_bodies(valid):
    def put(path, value):
        text = json.dumps(_edited(valid, path, lambda _: _PLACEHOLDER))
        return f"---\n{text}".replace(json.dumps(_PLACEHOLDER), value).encode()

    odd = st.builds(put, st.sampled_from(list(_paths(valid))), st.sampled_from(_YAML_VALUES))
    return odd | json_bodies(valid).map(lambda body: b"---\n" + body) | damaged(yaml.safe_dump(valid).encode())


def messages(descriptor, words):
    """The fields of any well-formed protobuf message of one type. Text is often one of `words`."""

    def single(field):
        if field.message_type:
            return messages(field.message_type, words)
        if field.type == field.TYPE_STRING:
            return st.sampled_from(words) | keys.filter(lambda text: "\ud800" not in text)
        if field.type == field.TYPE_BOOL:
            return st.booleans()
        bits = 63 if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64) else 31
        lowest = 0 if field.cpp_type in (field.CPPTYPE_UINT32, field.CPPTYPE_UINT64) else -(2**bits)
        return st.integers(0, 3) | st.sampled_from([lowest, 2**bits - 1]) | st.integers(lowest, 2**bits - 1)

    def whole(field):
        if field.message_type and field.message_type.GetOptions().map_entry:
            return st.dictionaries(*map(single, field.message_type.fields), max_size=2)
        return st.lists(single(field), max_size=2) if field.is_repeated else single(field)

    return st.fixed_dictionaries({}, optional={field.name: whole(field) for field in descriptor.fields})


def merge_bomb(levels):
    """A few lines of YAML whose merge keys double with each level."""
    lines = [f"  a{level}: &a{level} {{<<: [*a{level - 1}, *a{level - 1}]}}" for level in range(1, levels)]
    return "\n".join(["status:", "  a0: &a0 {k: v}", *lines]).encode()


SELECTOR = {
    "matchLabels": {"mode": "duel"},
    "matchExpressions": [{"key": "mode", "operator": "In", "values": ["duel"]}],
    "gameServerState": "Ready",
    "counters": {"rooms": {"minCount": 1, "maxCount": 9, "minAvailable": 1, "maxAvailable": 9}},
    "lists": {"players": {"containsValue": "ann", "minAvailable": 1, "maxAvailable": 9}},
}
ALLOCATION_SPEC = {
    "selectors": [SELECTOR],
    "required": {"matchLabels": {"mode": "duel"}},
    "scheduling": "Packed",
    "priorities": [{"type": "Counter", "key": "rooms", "order": "Descending"}],
    "metadata": {"labels": {"map": "dunes"}, "annotations": {"note": "café"}},
    "podMetadata": {"labels": {"busy": "yes"}, "annotations": {"note": "café"}},
    "counters": {"rooms": {"action": "Increment", "amount": 1, "capacity": 10}},
    "lists": {"players": {"addValues": ["bob"], "deleteValues": ["ann"], "capacity": 10}},
    "multiClusterSetting": {"enabled": False, "policySelector": {"matchLabels": {"region": "eu"}}},
    "requestId": "match-1",
    "strict": True,
}
ALLOCATION = {
    "apiVersion": "allocation.agones.dev/v1",
    "kind": "GameServerAllocation",
    "metadata": {"name": "one"},
    "spec": ALLOCATION_SPEC,
}
