"""The schema is the one list of a request's fields. These tests hold what is written out by hand against it."""

import pytest
import yaml
from google.protobuf.descriptor import FieldDescriptor

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.field_kinds import (
    Choice,
    Count,
    Flag,
    ListOf,
    MapOf,
    Record,
    Text,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import (
    parse_request,
    protobuf_json,
    request_as_json,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import fingerprint
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_schema import REQUEST
from ansible_collections.muster.agones.plugins.modules import allocation
from muster.allocator.proto.allocation_pb2 import AllocationRequest

SCALARS = {FieldDescriptor.TYPE_STRING: Text, FieldDescriptor.TYPE_BOOL: Flag, FieldDescriptor.TYPE_INT64: Count}
SCALARS[FieldDescriptor.TYPE_INT32] = Count


def outline(kind):
    match kind:
        case Record():
            return {field.protobuf_name or name: outline(field.kind) for name, field in kind.fields.items()}
        case ListOf() | MapOf():
            return type(kind), outline(kind.item)
        case Choice():
            return [word.upper() if kind.upper_in_protobuf else word for word in kind.words]
    return type(kind)


def message_outline(message):
    if message.full_name.startswith("google.protobuf."):
        return field_outline(message.fields_by_name["value"])
    return {field.name: field_outline(field) for field in message.fields}


def field_outline(field):
    message, enum = field.message_type, field.enum_type
    if message and message.GetOptions().map_entry:
        return MapOf, field_outline(message.fields_by_name["value"])
    if enum:
        item = [enum.values_by_number[number].name for number in range(len(enum.values))]
    else:
        item = message_outline(message) if message else SCALARS[field.type]
    return (ListOf, item) if field.is_repeated else item


def test_the_proto_file_has_the_fields_of_the_schema():
    expected = outline(REQUEST)
    # Agones' messages differ from its GameServerAllocation in these two places.
    del expected["multiClusterSetting"]["policySelector"]["matchExpressions"]
    expected["counters"][1]["action"] = Text
    assert message_outline(AllocationRequest.DESCRIPTOR) == expected


def promised(options, nested):
    return {
        name: {key: option.get(key) for key in ("type", "elements", "choices", "default", "required", "aliases")}
        | {"options": promised(option.get(nested, {}), nested)}
        for name, option in options.items()
    }


def test_the_module_documents_the_options_that_it_takes():
    documented = yaml.safe_load(allocation.DOCUMENTATION)["options"]
    assert promised(documented, "suboptions") == promised(allocation.OPTIONS, "options")


def filled(kind):
    """A value in which every field that can be written differs from its default."""
    match kind:
        case Record():
            document = {name: filled(field.kind) for name, field in kind.fields.items() if field.source}
            # Only In and NotIn take values.
            return document | ({"operator": "NotIn"} if "operator" in document else {})
        case ListOf():
            return [filled(kind.item)]
        case MapOf():
            return {"name": filled(kind.item)}
        case Choice():
            return kind.words[-1]
    return {Text: "text", Flag: True, Count: 3}[type(kind)]


def test_every_field_is_read_and_written_back_in_both_spellings():
    spec = filled(REQUEST)
    request = parse_request(spec, "games")
    assert request_as_json(request) == spec
    assert parse_request(protobuf_json(spec, "games")) == request


@pytest.mark.parametrize(
    ("spec", "stored"),
    [
        ({}, "ccc584e5aff0"),
        ({"selectors": [{"matchLabels": {"agones.dev/fleet": "arena"}}]}, "87508ea7194f"),
        (
            {
                "selectors": [
                    {
                        "matchLabels": {"a": "b"},
                        "matchExpressions": [
                            {"key": "c", "operator": "Exists"},
                            {"key": "b", "operator": "In", "values": ["z", "y"]},
                        ],
                        "gameServerState": "Allocated",
                        "counters": {"r": {"maxCount": 3, "minCount": 1}, "s": {}},
                        "lists": {"p": {"containsValue": "x", "minAvailable": 1}},
                    }
                ]
            },
            "4f6931c8015f",
        ),
        ({"preferred": [{"matchLabels": {"a": "1"}}], "metaPatch": {"annotations": {"note": "café"}}}, "c08ee0ede83c"),
        (
            {
                "counters": {
                    "r": {"action": "Decrement", "amount": 0},
                    "s": {"capacity": 0},
                    "t": {"action": "Increment", "amount": 2},
                }
            },
            "4f11a5a4cebd",
        ),
        (
            {"lists": {"p": {"addValues": ["b", "a", "b"], "deleteValues": ["c"], "capacity": 0}, "q": {}}},
            "584085fa3c82",
        ),
        (
            {
                "scheduling": "Distributed",
                "priorities": [{"key": "r"}, {"type": "List", "key": "p", "order": "Descending"}],
                "podMetadata": {"labels": {"a": "b"}},
            },
            "19dcbee98cd1",
        ),
    ],
)
def test_fingerprints_are_those_that_the_first_release_stored(spec, stored):
    assert fingerprint(parse_request(spec, "games")) == stored
