from collections import Counter

import pytest

from chaos.faults.schedule import Kind, Options, lanes


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_gives_one_schedule_with_every_fault_in_each_round(seed):
    schedule = lanes(Options(seed, 5000, 3, 60))
    assert schedule == lanes(Options(seed, 5000, 3, 60)) != lanes(Options(seed + 1, 5000, 3, 60))
    steps = [step for lane in schedule for step in lane]
    assert Counter(step.kind for step in steps) == dict.fromkeys(Kind, 3)
    assert sum(step.rolls for step in steps) == 3
    assert all(0 < step.after_allocations < 5000 for step in steps)


def test_only_the_faults_that_are_asked_for_come():
    schedule = lanes(Options(1, 5000, 2, 60, only=["node-dies", "kill-sidecar"]))
    assert [[step.kind for step in lane] for lane in schedule] == [[Kind.NODE_DIES] * 2, [Kind.KILL_SIDECAR] * 2]
