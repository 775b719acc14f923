"""Converts between protobuf messages and the rules' requests and results."""

from dataclasses import replace

from google.protobuf.json_format import MessageToDict, ParseDict

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import (
    parse_request,
    protobuf_json,
    request_as_json,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.allocator.proto.allocation_pb2 import AllocationRequest, AllocationResponse


def read_request(message: AllocationRequest) -> Request:
    return parse_request(MessageToDict(message))


def request_message(request: Request) -> AllocationRequest:
    """The multi-cluster setting is left out, because the other cluster must answer from its own servers."""
    spec = request_as_json(replace(request, policy_selector=None))
    return ParseDict(protobuf_json(spec, request.namespace), AllocationRequest())


def response_message(result: AllocationResult) -> AllocationResponse:
    counters = {
        key: {"count": {"value": entry["count"]}, "capacity": {"value": entry["capacity"]}}
        for key, entry in result["counters"].items()
    }
    lists = {key: {**entry, "capacity": {"value": entry["capacity"]}} for key, entry in result["lists"].items()}
    fields: Json = {**result, "counters": counters, "lists": lists}
    return AllocationResponse(**fields)


def read_response(message: AllocationResponse, source: str) -> AllocationResult:
    return {
        "gameServerName": message.gameServerName,
        "address": message.address,
        "addresses": [{"type": each.type, "address": each.address} for each in message.addresses],
        "ports": [{"name": each.name, "port": each.port} for each in message.ports],
        "nodeName": message.nodeName,
        "source": source,
        "metadata": {"labels": dict(message.metadata.labels), "annotations": dict(message.metadata.annotations)},
        "counters": {
            key: {"count": each.count.value, "capacity": each.capacity.value} for key, each in message.counters.items()
        },
        "lists": {
            key: {"values": list(each.values), "capacity": each.capacity.value} for key, each in message.lists.items()
        },
    }
