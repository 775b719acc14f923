import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation import request_ids
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import (
    parse_request,
    request_as_json,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import allocation_result
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import (
    allocated,
    allocating_patch,
    fits,
    has_landed,
    signed,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod_metadata import pod_metadata_patch
from tests.support.objects import patched, rooms, server, stored


def request(**fields):
    return parse_request(fields, "games")


@pytest.mark.parametrize(
    ("document", "field"),
    [
        ([], "request"),
        ({"namespace": ""}, "namespace"),
        ({"namespace": "Games/../x"}, "namespace"),
        ({"metadata": {"labels": {"a$b": "c"}}}, "metadata.labels"),
        ({"metaPatch": {"labels": {"a": "x" * 64}}}, "metaPatch.labels[a]"),
        ({"metadata": {"labels": {"a": "b\n"}}}, "metadata.labels[a]"),
        ({"metadata": {"labels": {"a": 1}}}, "metadata.labels[a]"),
        ({"metadata": {"annotations": {"muster/allocations": "0"}}}, "metadata.annotations"),
        ({"metadata": {"annotations": {"a": "\ud83d"}}}, "metadata.annotations[a]"),
        ({"metadata": {"labels": {"agones.dev/fleet": "other"}}}, "metadata.labels"),
        ({"podMetadata": {"labels": {"agones.dev/role": "x"}}}, "podMetadata.labels"),
        ({"gameServerSelector": []}, "gameServerSelector"),
        ({"selectors": [{"matchLabel": {}}]}, "selectors[0].matchLabel"),
        ({"selectors": [{}], "gameServerSelectors": [{}]}, "gameServerSelectors"),
        ({"selectors": [{}] * 33}, "selectors"),
        ({"selectors": [{"gameServerState": "Alocated"}]}, "selectors[0].gameServerState"),
        ({"selectors": [{"matchLabels": {"a": "b,c=d"}}]}, "selectors[0].matchLabels[a]"),
        ({"selectors": [{"matchExpressions": [{"key": "a"}]}]}, "selectors[0].matchExpressions[0].values"),
        ({"selectors": [{}], "required": {"lists": {"p": {"minAvailable": -1}}}}, "required.lists[p].minAvailable"),
        ({"selectors": [{"counters": {"r": {"minCount": 3, "maxCount": 2}}}]}, "selectors[0].counters[r].maxCount"),
        ({"scheduling": "Spread"}, "scheduling"),
        ({"priorities": [{"type": "Counter"}]}, "priorities[0].key"),
        ({"counters": {"r": {"action": "Increment"}}}, "counters[r]"),
        ({"counters": {"r": {"action": "Add", "amount": 1}}}, "counters[r].action"),
        ({"counters": {"r": {"capacity": str(2**63)}}}, "counters[r].capacity"),
        ({"lists": {"p": {"capacity": 1001}}}, "lists[p].capacity"),
        ({"requestId": "x" * 257}, "requestId"),
        ({"strict": "yes"}, "strict"),
    ],
)
def test_a_bad_request_names_its_field(document, field):
    with pytest.raises(InvalidError) as caught:
        parse_request({"namespace": "games"} | document if isinstance(document, dict) else document)
    assert caught.value.field == field


def test_every_spelling_gives_the_same_request():
    plain = request(selectors=[{"gameServerState": "Allocated", "counters": {"r": {"minCount": 1}}}])
    for selector in (
        {"gameServerState": "ALLOCATED", "counters": {"r": {"minCount": "1"}}, "players": {}},
        {"game_server_state": 1, "counters": {"r": {"min_count": 1.0}}, "match_labels": None},
    ):
        assert request(gameServerSelectors=[selector], fromANewerClient=True) == plain


EVERYTHING = {
    "selectors": [
        {
            "matchLabels": {"a": "b"},
            "matchExpressions": [{"key": "c", "operator": "Exists"}],
            "counters": {"r": {"maxCount": 3}, "s": {}},
            "lists": {"p": {"containsValue": "x", "minAvailable": 1}},
        }
    ],
    "scheduling": "Distributed",
    "priorities": [{"type": "List", "key": "p", "order": "Descending"}],
    "metadata": {"labels": {"d": "e"}},
    "podMetadata": {"annotations": {"f": "g"}},
    "counters": {"r": {"action": "Decrement", "amount": 2, "capacity": 0}},
    "lists": {"p": {"addValues": ["y"], "deleteValues": ["x"]}},
    "strict": True,
    "requestId": "match-1",
    "multiClusterSetting": {"enabled": True},
}


def test_a_request_survives_being_forwarded():
    assert request(**request_as_json(request(**EVERYTHING))) == request(**EVERYTHING)


def test_stored_request_labels_keep_their_form():
    labels = allocated(server("a"), request(**EVERYTHING), 0)["metadata"]["labels"]
    assert labels == {"d": "e", "muster/request-5e5b43a279f09aca019d2fee1ec6a2a6": "1.56b4d2126628"}


def test_the_write_is_small_and_conditional():
    ready = server("a", labels={"kept": "yes"}, futureField=1)
    patch = allocating_patch(ready, allocated(ready, request(metadata={"labels": {"map": "dunes"}}), 1.5))
    assert patch == {
        "metadata": {
            "resourceVersion": ready["metadata"]["resourceVersion"],
            "labels": {"map": "dunes"},
            "annotations": {
                "agones.dev/last-allocated": "1970-01-01T00:00:01.500000Z",
                "muster/allocations": "1",
                "muster/counted": "current",
            },
        },
        "status": {"state": "Allocated"},
    }


@pytest.mark.parametrize(
    ("action", "expected", "fitted"),
    [
        ({"action": "Increment", "amount": 6}, (10, 10), True),
        ({"action": "Increment", "amount": 7}, (10, 10), False),
        ({"action": "Decrement", "amount": 5}, (0, 10), False),
        ({"capacity": 2}, (2, 2), False),
        ({"action": "Increment", "amount": 7, "capacity": 20}, (11, 20), True),
    ],
)
def test_counter_actions(action, expected, fitted):
    ready, asked = server("a", counters=rooms(4)), request(counters={"rooms": action})
    assert allocated(ready, asked, 0)["status"]["counters"] == rooms(*expected)
    assert fits(ready, asked.actions) == fitted


@pytest.mark.parametrize(
    ("action", "expected", "fitted"),
    [
        ({"addValues": ["c"], "deleteValues": ["a"]}, "bc", True),
        ({"addValues": ["b", "c"]}, "ab", False),
        ({"addValues": ["c", "c"], "capacity": 3}, "abc", True),
        ({"capacity": 1}, "a", False),
    ],
)
def test_list_actions(action, expected, fitted):
    ready, asked = server("a", lists={"p": {"capacity": 2, "values": ["a", "b"]}}), request(lists={"p": action})
    assert allocated(ready, asked, 0)["status"]["lists"]["p"]["values"] == list(expected)
    assert fits(ready, asked.actions) == fitted


def test_a_write_is_recognised_through_later_writes_of_its_match_and_no_further():
    ready = server("a")
    ours = signed(allocated(ready, request(), 1), "ours")
    assert has_landed(ours, patched(ours, states.allocated_patch(ours, 2)))
    assert has_landed(ours, signed(allocated(ours, request(), 2), "a-join"))
    assert not has_landed(ours, signed(allocated(ready, request(), 1), "theirs"))
    assert not has_landed(ours, ready)
    reused = patched(ours, states.ready_patch(ours))
    assert not has_landed(ours, reused)
    assert not has_landed(ours, allocated(reused, request(), 3))


def test_an_id_leads_to_its_server_until_the_match_ends():
    asked = request(requestId="one")
    taken = allocated(server("a"), asked, 0)
    assert request_ids.is_answer_to(taken, asked)
    assert allocation_result(taken)["metadata"]["labels"] == {}
    with pytest.raises(request_ids.RequestIdReusedError):
        request_ids.is_answer_to(taken, request(requestId="one", scheduling="Distributed"))
    for reused in (patched(taken, states.ready_patch(taken)), merged(taken, {"status": {"state": "Ready"}})):
        assert not request_ids.is_answer_to(allocated(reused, request(requestId="two"), 1), asked)


def test_an_id_outlasts_our_later_writes_but_never_leads_to_a_match_that_upstream_started():
    asked = request(requestId="one")
    taken = allocated(server("a"), asked, 0)
    assert request_ids.is_answer_to(allocated(patched(taken, states.allocated_patch(taken, 1)), request(), 2), asked)
    by_upstream = merged(taken, {"metadata": {"annotations": {"agones.dev/last-allocated": "later"}}})
    assert not request_ids.is_answer_to(by_upstream, asked)
    assert not request_ids.is_answer_to(allocated(by_upstream, request(requestId="two"), 3), asked)
    retried = allocated(server("b"), asked, 4)
    assert Candidates([by_upstream, retried]).holder_of(asked) is retried


def test_a_shared_server_forgets_its_oldest_id_first(monkeypatch):
    monkeypatch.setattr(request_ids, "MAX_IDS_PER_SERVER", 11)
    shared, requests = server("a"), [request(requestId=f"join-{n}") for n in range(13)]
    for each in requests:
        shared = allocated(shared, each, 0)
    assert [request_ids.is_answer_to(shared, each) for each in requests] == [False] * 2 + [True] * 11


def test_pod_metadata_comes_and_goes_and_the_template_value_returns():
    evict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
    original = {evict: "false", "karpenter.sh/do-not-disrupt": "true", "muster/do-not-disrupt-mirrored": "true"}
    ready, pod = server("a"), stored({"metadata": {"labels": {}, "annotations": original}})
    assert pod_metadata_patch(allocated(ready, request(), 0), pod) is None
    taken = allocated(ready, request(podMetadata={"labels": {"map": "dunes"}}), 0)
    taken = allocated(taken, request(podMetadata={"annotations": {evict: "true"}}), 0)
    marked = patched(pod, pod_metadata_patch(taken, pod))
    assert (marked["metadata"]["labels"], marked["metadata"]["annotations"][evict]) == ({"map": "dunes"}, "true")
    assert pod_metadata_patch(taken, marked) is None
    cleaned = patched(marked, pod_metadata_patch(patched(taken, states.ready_patch(taken)), marked))
    assert (cleaned["metadata"]["labels"], cleaned["metadata"]["annotations"]) == ({}, original)


def test_a_requests_own_annotations_do_not_change_the_count():
    request = parse_request({"metadata": {"annotations": {"agones.dev/last-allocated": "mine"}}}, "games")
    assert allocated(server("a"), request, 0)["metadata"]["annotations"]["muster/allocations"] == "1"
