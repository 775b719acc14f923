"""What a Pod's token may change in its own server."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import capacity_changes, changes
from tests.support.clusters.api import Api
from tests.support.waiting import eventually

OWNER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": "1"}
MATCH = {"podMetadata": {"labels": {"map": "dunes"}}, "requestId": "final"}


def labels(**entries):
    return {"metadata": {"labels": entries}}


def annotation(key, value):
    return {"metadata": {"annotations": {key: value}}}


BEYOND_THE_SDK = [
    ({"spec": {"health": {"disabled": True}}}, "spec"),
    ({"spec": {"template": {"spec": {"hostNetwork": True}}}}, "spec"),
    ({"metadata": {"finalizers": None}}, "no metadata but"),
    ({"metadata": {"finalizers": ["example.com/more"]}}, "no metadata but"),
    ({"metadata": {"ownerReferences": [OWNER]}}, "no metadata but"),
    (labels(**{"agones.dev/fleet": "other"}), "set only labels"),
    (labels(**{"muster/request-1": "a"}), "set only labels"),
    (labels(tier="gold"), "set only labels"),
    (labels(tier=None), "remove no label"),
    ({"metadata": {"labels": None}}, "remove no label"),
    (annotation("agones.dev/dev-address", "127.0.0.1"), "set only annotations"),
    (annotation("muster/pod-metadata", "{}"), "set only annotations"),
    (annotation("muster/pod-metadata", None), "remove no annotation"),
    (annotation("muster/counted", None), "remove no annotation"),
    (annotation("muster/reason", "none"), "give a reason"),
    (annotation("muster/requested-at", "never"), "muster/requested-at"),
    *(
        ({"metadata": {"annotations": {"muster/allocations": count, "muster/sdk-write": "a"}}}, "its own matches")
        for count in ("0", "20000", "many")
    ),
    ({"status": {"address": "127.0.0.2"}}, "nothing in status"),
    ({"status": {"nodeName": None}}, "nothing in status"),
    ({"status": {"ports": [{"name": "default", "port": 1}]}}, "nothing in status"),
    ({"status": {"eviction": {"safe": "Always"}}}, "nothing in status"),
    ({"status": {"future": 1}}, "nothing in status"),
    ({"status": {"reservedUntil": "2100-01-01T00:00:00Z"}}, "only on a Reserved"),
    ({"status": {"counters": {"more": {"count": 1}}}}, "counters and lists"),
    ({"status": {"counters": None}}, "counters and lists"),
    ({"status": {"lists": {"players": None, "other": {}}}}, "counters and lists"),
    ({"status": {"lists": {"players": {"future": 1}}}}, "counters and lists"),
    ({"status": {"players": {"future": 1}}}, "ids of players"),
]


@pytest.fixture
def refusal(server, pod_kubeconfig):
    client = Api(pod_kubeconfig(server.name))

    def send(patch):
        try:
            client.patch(GAMESERVERS, server.namespace, server.name, patch, dry_run=True)
        except ForbiddenError as error:
            return str(error)
        return ""

    return send


def start_match(server, allocate):
    server.patch(labels(tier="free") | {"status": {"state": "Ready"}})
    eventually(lambda: allocate(**MATCH) == 200)


def test_a_token_changes_nothing_that_the_sdk_cannot(server, allocate, refusal):
    for state in ("Error", "Creating", "Starting"):
        assert "only a state that the SDK can set" in refusal({"status": {"state": state}})
    start_match(server, allocate)
    assert [(patch, said) for patch, words in BEYOND_THE_SDK if words not in (said := refusal(patch))] == []
    server.patch({"status": {"state": "Unhealthy"}})
    assert "only a state that the SDK can set" in refusal({"status": {"state": "Shutdown"}})


def test_a_token_stores_any_two_calls_in_one_write_from_any_state(server, allocate, refusal):
    calls = [
        changes.Ready(),
        changes.Allocate(2e9),
        changes.Reserve(2e9, 60),
        changes.Shutdown(keep_broken=True),
        changes.MarkUnhealthy("silent"),
    ]
    others = [
        changes.SetLabel("agones.dev/sdk-map", "dunes"),
        changes.SetAnnotation("agones.dev/sdk-note", "hello"),
        capacity_changes.UpdateCounter("rooms", count=2, capacity=5),
        capacity_changes.UpdateList("players", 5, ("a",)),
        capacity_changes.SetPlayerCapacity(2),
        capacity_changes.ConnectPlayer("a"),
    ]
    writes = [others, *([first, second] for first in calls[:3] for second in calls), *([each] for each in calls[3:])]

    def refused():
        stored, found = server.get(), []
        for write in writes:
            if patch := changes.sdk_patch(stored, write):
                signed = patch["metadata"].get("annotations", {}) | {"muster/sdk-write": "a"}
                found.append(refusal(patch | {"metadata": patch["metadata"] | {"annotations": signed}}))
        return list(filter(None, found))

    assert refused() == []
    start_match(server, allocate)
    assert refused() == []
    server.patch(changes.sdk_patch(server.get(), [changes.Reserve(2e9, 60)]))
    assert refused() == []
