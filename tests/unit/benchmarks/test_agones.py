from benchmarks.agones import comparison

OURS = {"rate": 300, "p99": 200, "lone": 9, "start": 14, "failed": 0, "wrong": 0}
BARE = {"bare rate": 350, "bare lone": 7, "bare failed": 0, "bare wrong": 0}
THEIRS = {"rate": 100, "p99": 700, "lone": 400, "start": 50, "failed": 3}


def missed(ours, **theirs):
    return [figure.name for figure in comparison(ours, theirs, 1000) if figure.met is False]


def test_a_line_is_missed_if_the_best_configuration_misses_it():
    assert missed([OURS | BARE], default=[THEIRS], tuned=[THEIRS]) == []
    assert missed([OURS | BARE], default=[THEIRS], tuned=[THEIRS | {"rate": 121}]) == ["Allocations (tuned)"]


def test_speed_is_a_median_and_faults_are_a_total():
    rounds = [OURS | BARE | odd for odd in ({}, {}, {"rate": 1, "failed": 1})]
    assert missed(rounds, running=[THEIRS]) == ["Failed requests"]
