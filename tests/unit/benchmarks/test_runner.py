import pytest

from benchmarks.harness import model
from benchmarks.harness.load import Burst, percentile
from benchmarks.harness.model import Figure


@pytest.mark.parametrize(
    ("figure", "met"),
    [
        (Figure("rate", "", 70, 100, at_least=0.7), True),
        (Figure("rate", "", 69, 100, at_least=0.7), False),
        (Figure("rate", "", 69, 0, at_least=0.7), False),
        (Figure("latency", "", 16, 10, at_most=1.5), False),
        (Figure("failures", "", 0, at_most=0), True),
        (Figure("failures", "", 1, at_most=0), False),
        (Figure("memory", "", 40), None),
    ],
)
def test_target_bounds_the_ratio_or_else_the_value(figure, met):
    assert figure.met is met


def test_percentile_is_a_measured_value():
    values = list(range(200, 0, -1))
    assert [percentile(values, percent) for percent in (0, 50, 99, 100)] == [1, 100, 198, 200]


def test_failures_and_repeats_do_not_raise_the_rate():
    result = Burst(seconds=2, servers=["a", "b", "a"], errors=["refused"])
    assert (result.rate, result.repeats) == (1, 1)


def test_every_benchmark_file_is_found_and_loads():
    assert "allocation" in model.names()
    assert all(isinstance(model.load(name), model.Benchmark) for name in model.names())
