from collections import Counter

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.cluster_order import cluster_order


def policy(cluster, priority, weight, **connection):
    spec = {"priority": priority, "weight": weight, "connectionInfo": {"clusterName": cluster} | connection}
    return {"metadata": {"name": f"{cluster}-{priority}-{weight}", "namespace": "games"}, "spec": spec}


def names(policies, seed="x"):
    return [destination.name for destination in cluster_order(policies, seed)]


def test_priority_comes_first_each_cluster_once_and_weight_zero_never():
    policies = [policy("b", 2, 1000), policy("a", 1, 1), policy("a", 3, 1), policy("off", 0, 0), policy("c", 4, 1)]
    assert names(policies) == ["a", "b", "c"]


def test_the_draw_follows_the_weights_averaged_by_cluster_and_repeats_for_a_seed():
    policies = [policy("a", 1, 10), policy("b", 1, 20), policy("b", 1, 40)]
    firsts = Counter(names(policies, str(seed))[0] for seed in range(2000))
    assert 440 < firsts["a"] < 560
    assert all(names(policies, str(seed)) == names(policies[::-1], str(seed)) for seed in range(20))


def test_endpoints_get_the_default_port():
    (destination,) = cluster_order([policy("a", 1, 1, allocationEndpoints=["far", "far:1", "[::1]"])], "")
    assert destination.endpoints == ("far:443", "far:1", "[::1]:443")
