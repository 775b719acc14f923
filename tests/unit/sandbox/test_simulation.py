import pytest

from muster.sandbox.simulated.reports import behaviour_of


@pytest.mark.parametrize(
    ("kind", "seconds", "ready_after", "failure"),
    [
        (None, None, 0, ""),
        ("slow", None, 5, ""),
        ("slow", "0.5", 0.5, ""),
        ("never", None, None, ""),
        ("crash", None, None, "simulated crash"),
        ("slow", "soon", None, "muster/simulate-seconds: 'soon' is not a number from 0 to 86400"),
        ("slow", "nan", None, "muster/simulate-seconds: 'nan' is not a number from 0 to 86400"),
        ("fast", None, None, "muster/simulate: 'fast' is not one of slow, never, crash"),
    ],
)
def test_annotations_decide_how_a_pod_behaves(kind, seconds, ready_after, failure):
    given = {"muster/simulate": kind, "muster/simulate-seconds": seconds}
    behaviour = behaviour_of({"metadata": {"annotations": {key: text for key, text in given.items() if text}}})
    assert (behaviour.ready_after, behaviour.failure) == (ready_after, failure)
