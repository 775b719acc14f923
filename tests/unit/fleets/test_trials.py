import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.trials import StartFailures
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import POD_DELETED

SET = {"metadata": {"name": "arena-x"}}


def starting(*names):
    return [{"metadata": {"name": f"arena-x-{name}"}, "status": {"state": "Scheduled"}} for name in names]


def crashes(names, message="exited with code 1", prefix="arena-x"):
    return [
        {
            "metadata": {"uid": name},
            "involvedObject": {"name": f"{prefix}-{name}"},
            "reason": "Unhealthy",
            "message": message,
        }
        for name in names
    ]


def test_a_failure_is_not_certain_while_one_of_the_first_servers_is_still_starting():
    failures = StartFailures(frozenset())
    failures.take_in(SET, starting("a", "slow"), [])
    failures.take_in(SET, starting("slow", "f"), crashes("abcde"))
    assert not failures.is_certain(trial_failed=True)
    failures.take_in(SET, starting("f"), crashes("abcde"))
    assert failures.is_certain(trial_failed=False)


def test_without_events_a_failed_trial_ends_the_first_round():
    failures = StartFailures(frozenset())
    failures.take_in(SET, starting("a"), [])
    failures.take_in(SET, starting("a", "b"), [], trial_failed=True)
    assert not failures.is_certain(trial_failed=True)
    failures.take_in(SET, starting("b"), [], trial_failed=True)
    assert failures.is_certain(trial_failed=True)


@pytest.mark.parametrize(
    ("earlier", "events"),
    [
        ("", crashes("abcd")),
        ("a", crashes("abcde")),
        ("", crashes("abcde", prefix="arena-old")),
        ("", crashes("abcde", POD_DELETED)),
        ("", crashes("abcde", "its Pod was refused: exceeded quota")),
    ],
    ids=["too few", "before the wait", "another build", "a drain", "a quota"],
)
def test_failures_that_prove_nothing(earlier, events):
    failures = StartFailures(frozenset(earlier))
    failures.take_in(SET, [], events)
    assert not failures.is_certain(trial_failed=False)
