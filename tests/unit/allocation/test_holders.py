import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.delivery import (
    is_undelivered,
    surplus_patch,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import (
    fingerprint,
    request_label,
    request_labels_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from tests.support.objects import patched, server

NOW = 1_800_000_000.1234
SPACE = key_of(server("a"))[0]
LABEL = request_label("one")


def request(request_id="one"):
    return parse_request({"requestId": request_id}, SPACE)


def test_the_holder_that_was_known_first_stays_the_answer_whatever_the_clocks_say():
    told, late = allocated(server("b"), request(), NOW), allocated(server("a"), request(), NOW + 60)
    candidates = Candidates([told])
    candidates.update(key_of(late), late)
    assert (candidates.holder_of(request()), candidates.holders.contested(SPACE)) == (told, [LABEL])
    candidates.update(key_of(told), None)
    assert (candidates.holder_of(request()), candidates.holders.contested(SPACE)) == (late, [])


def test_ids_without_a_time_are_judged_by_the_last_allocation():
    counted = {"metadata": {"labels": {LABEL: f"1.{fingerprint(request())}"}}}
    late, told = (merged(allocated(server(name), request(), at), counted) for name, at in (("b", NOW), ("a", NOW + 3)))
    assert Candidates([late, told]).holder_of(request()) is Candidates([told, late]).holder_of(request()) is told
    assert is_undelivered(patched(late, surplus_patch(late, LABEL)))


@pytest.mark.parametrize(
    ("ids", "is_marked"), [(["one"], True), (["two", "one"], True), (["one", "two"], False), (["one", ""], False)]
)
def test_a_surplus_server_loses_the_id_and_is_marked_unless_another_allocation_followed(ids, is_marked):
    shared = server("a")
    for seconds, each in enumerate(ids):
        shared = allocated(shared, request(each), NOW + seconds)
    after = patched(shared, surplus_patch(shared, LABEL))
    assert request_labels_of(after) == [request_label("two")] * ("two" in ids)
    assert (is_undelivered(after), after["status"]) == (is_marked, shared["status"])
