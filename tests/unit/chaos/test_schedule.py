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
