import random

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.allocation_totals import may_disappear, totals
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.allocation_count import (
    allocation_count,
    count_repairs,
)
from tests.support.objects import server


def by_upstream(subject, state, stamp=None):
    annotations = {"agones.dev/last-allocated": stamp} if stamp else {}
    return merged(subject, {"status": {"state": state}, "metadata": {"annotations": annotations}})


def repaired(subject):
    return merged(subject, {"metadata": {"annotations": count_repairs(subject)}})


def test_moves_by_writers_that_keep_no_count_are_counted_once():
    subject = by_upstream(server("a"), "Allocated", "t1")
    assert (allocation_count(subject), count_repairs(subject)) == (1, {})
    assert allocation_count(by_upstream(subject, "Allocated", "t2")) == 1
    assert allocation_count(by_upstream(subject, "Shutdown")) == 1
    subject = merged(subject, states.allocated_patch(subject, 3))
    assert allocation_count(subject) == 1
    subject = by_upstream(repaired(by_upstream(subject, "Reserved")), "Allocated", "t4")
    subject = merged(subject, states.ready_patch(subject))
    assert allocation_count(subject) == 2
    assert allocation_count(by_upstream(repaired(by_upstream(subject, "Allocated")), "Shutdown")) == 3


def test_a_total_that_upstream_kept_is_carried_on():
    fleet, match = {"metadata": {"resourceVersion": "1"}, "status": {"allocations": 41}}, server("a", "Allocated")
    fleet = merged(fleet, {"status": totals(fleet, [match], 10**9, bool)})
    assert fleet["status"]["totalAllocations"] == 41
    assert totals(fleet, [match, server("b", "Allocated")], 10**9, bool)["allocations"] == 42


@pytest.mark.parametrize("seed", range(40))
def test_the_total_is_exact_and_never_falls_with_two_leaders_whose_caches_lag(seed):
    rng, version, moves = random.Random(seed), 1, 0
    servers, history = {}, [(1, {})]
    fleet = {"metadata": {"resourceVersion": "1"}, "status": {}}
    positions = [0, 0]

    def write(name, new):
        nonlocal version, servers
        version += 1
        servers = {key: each for key, each in servers.items() if key != name}
        if new:
            servers[name] = merged(new, {"metadata": {"resourceVersion": str(version)}})
        history.append((version, servers))

    def count(position):
        nonlocal fleet, version
        seen_version, seen = history[position]
        if fields := totals(fleet, list(seen.values()), seen_version, lambda _: False):
            assert fleet["status"].get("totalAllocations", 0) <= fields["totalAllocations"] <= moves
            version += 1
            fleet = merged(fleet, {"status": fields, "metadata": {"resourceVersion": str(version)}})

    for step in range(300):
        subject = rng.choice([None, *servers.values()])
        if rng.random() < 0.3:
            leader = rng.randrange(2)
            positions[leader] = min(positions[leader] + rng.choice([0, 1, 2, 30]), len(history) - 1)
            count(positions[leader])
        elif subject is None:
            write(f"s{step}", server(f"s{step}"))
        elif states.is_leaving(subject):
            if may_disappear(subject, fleet):
                write(name_of(subject), None)
        elif (dice := rng.random()) < 0.5:
            moves += states.state_of(subject) != "Allocated"
            write(name_of(subject), merged(subject, states.allocated_patch(subject, step)))
        else:
            change = states.ready_patch(subject) if dice < 0.75 else {"metadata": {"deletionTimestamp": "x"}}
            write(name_of(subject), merged(subject, change))
    count(-1)
    assert fleet["status"]["totalAllocations"] == moves > 0
