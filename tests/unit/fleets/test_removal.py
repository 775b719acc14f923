import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.removal import drains_itself, is_empty
from tests.support.objects import server

HELD = {"metadata": {"finalizers": ["muster/drain"]}}
ENDS_MATCHES = {"metadata": {"annotations": {"muster/end-matches-on-delete": "true"}}}


@pytest.mark.parametrize(
    ("fleet", "sets", "safe"), [(HELD, [HELD], True), ({"metadata": {}}, [], False), (HELD, [ENDS_MATCHES], False)]
)
def test_only_the_finalizer_makes_it_safe_to_delete_a_fleet_with_matches(fleet, sets, safe):
    assert drains_itself(fleet, sets) == safe


@pytest.mark.parametrize(
    ("wanted", "counted", "state", "empty"),
    [(0, 0, "Shutdown", True), (1, 0, "Shutdown", False), (0, 1, "Shutdown", False), (0, 0, "Allocated", False)],
)
def test_a_fleet_is_empty_when_nothing_runs_and_nothing_will(wanted, counted, state, empty):
    server_set = {"spec": {"replicas": wanted}, "status": {"replicas": counted}}
    assert is_empty([server_set], [server("a", state)]) == empty
