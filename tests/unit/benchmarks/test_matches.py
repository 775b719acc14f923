from benchmarks.matches import comparison

CLEAN = {"failed": 0, "repeats": 0}


def figures(ours, theirs=None):
    results = {"Muster": [CLEAN | each for each in ours]} | ({"Agones tuned": [CLEAN | theirs]} if theirs else {})
    return {figure.name: figure for figure in comparison(results, target=4)}


def test_the_target_is_judged_on_the_median_round_and_only_beside_agones():
    rounds = [{"rate": rate} for rate in (10, 40, 90)]
    assert figures(rounds, {"rate": 10})["Whole matches"].met is True
    assert figures(rounds, {"rate": 11})["Whole matches"].met is False
    assert figures(rounds)["Whole matches"].met is None


def test_a_server_given_twice_in_any_round_is_a_fault():
    twice = figures([{"rate": 9}, {"rate": 9, "repeats": 1}, {"rate": 9}])["Servers given twice"]
    assert (twice.required, twice.met) == (True, False)
