import random
import sys
from functools import partial

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.ranking import Ranking, query_for
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated, fits
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.counters_and_lists import priority_rank
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.node_load import NodeLoad
from tests.support.objects import a_node, rooms, server


def order(servers, closed=(), **request):
    nodes = {name: a_node(name, unschedulable=name in closed) for name in map(states.node_of, servers)}
    ranked = Candidates(servers, nodes).ranked(parse_request(request, "games"), random.Random(0))
    return [name_of(each) for each in ranked]


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def test_packed_prefers_the_node_with_most_allocated_then_most_ready():
    servers = [
        server("lone", node="a"),
        *(server(f"crowd-{n}", node="b") for n in (2, 1)),
        server("beside-a-match", node="c"),
        server("match", "Allocated", "c", metadata={"namespace": "elsewhere"}),
    ]
    assert order(servers) == ["beside-a-match", "crowd-1", "crowd-2", "lone"]


def test_distributed_is_uniform():
    candidates = Candidates([server(f"s{n}", node="a" if n else "b") for n in range(4)])
    request, rng = parse_request({"scheduling": "Distributed"}, "games"), random.Random(1)
    picks = [name_of(candidates.choose(request, rng)) for _ in range(2000)]
    assert all(420 < picks.count(f"s{n}") < 580 for n in range(4))


@pytest.mark.parametrize(("direction", "expected"), [("Ascending", "cba"), ("Descending", "bca")])
def test_priorities_compare_room_and_put_servers_without_the_key_last(direction, expected):
    servers = [server("a"), server("b", counters=rooms(9, 20)), server("c", counters=rooms(1, 3))]
    priorities = [{"type": "Counter", "key": "rooms", "order": direction}]
    assert order(servers, scheduling="Distributed", priorities=priorities) == list(expected)


def test_only_live_servers_of_the_namespace_on_open_nodes_are_offered():
    servers = [
        server("good"),
        server("deleted", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}),
        server("foreign", metadata={"namespace": "other"}),
        server("cordoned", node="closed"),
        *(server(state.lower(), state) for state in states.ALL if state != "Ready"),
    ]
    assert order(servers, ["closed"]) == ["good"]


def test_preferred_comes_before_required_and_selectors_replace_both():
    servers = [server(name, labels={"tier": name}) for name in "abc"]
    a, b, c = ({"matchLabels": {"tier": name}} for name in "abc")
    assert order(servers, preferred=[c], required=b) == ["c", "b"]
    assert order(servers, preferred=[c], required=b, selectors=[a]) == ["a"]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"matchExpressions": [{"key": "map", "operator": "In", "values": ["dunes"]}]}, "a"),
        ({"matchExpressions": [{"key": "map", "operator": "NotIn", "values": ["dunes"]}]}, "bc"),
        ({"matchExpressions": [{"key": "map", "operator": "Exists"}]}, "ab"),
        ({"matchExpressions": [{"key": "map", "operator": "DoesNotExist"}]}, "c"),
        ({"counters": {"rooms": {}}}, "ab"),
        ({"counters": {"rooms": {"minCount": 2, "maxCount": 2}}}, "a"),
        ({"counters": {"rooms": {"minAvailable": 1}}}, "a"),
        ({"counters": {"rooms": {"maxAvailable": 7}}}, "b"),
        ({"lists": {"players": {"containsValue": "p1"}}}, "c"),
        ({"lists": {"players": {"minAvailable": 2}}}, ""),
    ],
)
def test_selector_conditions(selector, expected):
    servers = [
        server("a", labels={"map": "dunes"}, counters=rooms(2)),
        server("b", labels={"map": "docks"}, counters=rooms(10)),
        server("c", lists={"players": {"capacity": 2, "values": ["p1"]}}),
    ]
    assert order(servers, selectors=[selector]) == list(expected)


def test_strict_moves_on_from_a_server_that_the_action_does_not_fit():
    servers = [server("full", counters=rooms(9)), server("none"), server("roomy", counters=rooms(8))]
    action = {"rooms": {"action": "Increment", "amount": 2}}
    assert order(servers, counters=action) == ["full", "none", "roomy"]
    assert order(servers, counters=action, strict=True) == ["roomy"]


def test_a_player_can_rejoin_a_full_list():
    full = server("full", "Allocated", lists={"players": {"capacity": 1, "values": ["p1"]}})
    rejoin = {"gameServerState": "Allocated", "lists": {"players": {"containsValue": "p1"}}}
    assert order([full], selectors=[rejoin], lists={"players": {"addValues": ["p1"]}}, strict=True) == ["full"]


def by_scanning(servers, closed, request):
    """The order as the documentation gives it."""

    def on_node(node, state):
        return sum(states.node_of(each) == node and states.state_of(each) == state for each in servers)

    def rank(each):
        node = states.node_of(each)
        packing = (-on_node(node, "Allocated"), -on_node(node, "Ready")) if request.scheduling == "Packed" else ()
        return packing, priority_rank(each, request.priorities), name_of(each)

    offered = [each for each in servers if states.node_of(each) not in closed]
    offered = [each for each in offered if not request.strict or fits(each, request.actions)]
    for selector in request.selectors:
        if matching := [each for each in offered if selector.matches(each)]:
            return min(matching, key=rank)
    return None


@pytest.mark.parametrize("seed", range(5))
def test_the_index_agrees_with_a_scan_through_any_changes(seed):
    rng, nodes = random.Random(seed), "abcde"
    by_room = [{"type": "Counter", "key": "rooms"}]
    join = {"selectors": [{"gameServerState": "Allocated"}, {}], "strict": True, "priorities": by_room}
    requests = [
        parse_request(document, "games")
        for document in (
            {},
            {"selectors": [{"matchLabels": {"tier": "x"}}]},
            {"scheduling": "Distributed", "priorities": by_room},
            {"selectors": [expression("tier", "In", "x", "z")], "priorities": by_room},
            {"selectors": [expression("tier", "NotIn", "y")], "scheduling": "Distributed", "priorities": by_room},
            join | {"counters": {"rooms": {"action": "Increment", "amount": 3}}},
        )
    ]
    servers, closed, candidates = {}, set(), Candidates(nodes={name: a_node(name) for name in nodes})
    for _ in range(500):
        name, node, request = f"s{rng.randrange(70)}", rng.choice(nodes), rng.choice(requests)
        if (dice := rng.random()) < 0.6:
            state = rng.choice(["Ready"] * 4 + ["Allocated", "Reserved"])
            servers[name] = server(
                name, state, node, labels={"tier": rng.choice("xxy")}, counters=rooms(rng.randrange(11))
            )
            candidates.update(("games", name), servers[name])
        elif dice < 0.65:
            servers.pop(name, None)
            candidates.update(("games", name), None)
        elif dice < 0.68:
            closed ^= {node}
            candidates.update_node(node, a_node(node, unschedulable=node in closed))
        else:
            chosen = candidates.choose(request, rng)
            assert chosen is by_scanning(list(servers.values()), closed, request)
            if chosen:
                servers[name_of(chosen)] = allocated(chosen, request, 0)
                candidates.update(key_of(chosen), servers[name_of(chosen)])


DISRUPTED = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}


def offered(candidates, **request):
    return [name_of(each) for each in candidates.ranked(parse_request(request, "games"), random.Random(0))]


@pytest.mark.parametrize("failed", [None, a_node(ready="False"), a_node(ready="Unknown"), a_node(taints=[DISRUPTED])])
def test_a_failing_nodes_servers_are_withheld_until_it_recovers(failed):
    servers = [*(server(f"s{n}") for n in range(20)), server("safe", node="b")]
    candidates = Candidates(servers, {"node-a": a_node(), "b": a_node("b")})
    before = offered(candidates)
    candidates.update_node("node-a", failed)
    assert offered(candidates) == ["safe"]
    candidates.update_node("node-a", a_node())
    assert offered(candidates) == before
    assert len(before) == 21


def test_a_change_of_annotations_alone_changes_the_offer():
    servers = [server(f"s{n}") for n in range(20)]
    candidates = Candidates(servers, {"node-a": a_node(taints=[DISRUPTED])})
    tolerating = {"muster/tolerations": '[{"operator": "Exists"}]'}
    for annotations, expected in (({}, []), (tolerating, ["s0"]), (tolerating | {"muster/set-aside": "odd"}, [])):
        candidates.update(("games", "s0"), server("s0", metadata={"annotations": annotations}))
        assert offered(candidates) == expected


@pytest.mark.parametrize("mark", [{"labels": {"muster/address-changed": "true"}}, {"musterUnreadable": "too deep"}])
def test_an_unsound_match_is_not_joined_but_still_answers_its_request_id(mark):
    request = parse_request({"requestId": "one"}, "games")
    match = merged(allocated(server("match"), request, 0), {"metadata": mark})
    candidates = Candidates([match])
    assert offered(candidates, selectors=[{"gameServerState": "Allocated"}]) == []
    assert candidates.answer_to(request) is match


@pytest.mark.parametrize("scheduling", ["Packed", "Distributed"])
@pytest.mark.parametrize(
    "selector",
    [("tier", "In", "0", "1"), ("tier", "NotIn", "0"), ("rare", "Exists"), ("rare", "DoesNotExist")],
)
def test_expressions_give_the_order_of_a_label_that_selects_the_same_servers(selector, scheduling):
    request = {"scheduling": scheduling, "priorities": [{"type": "Counter", "key": "rooms"}]}
    wanted = parse_request({"selectors": [expression(*selector)]}, "games")
    servers = []
    for n in range(300):
        labels = {"tier": str(n % 3)} | ({} if n % 11 else {"rare": ""})
        one = server(f"s{n}", node=f"n{n % 7}", labels=labels, counters=rooms(n * 7 % 10))
        servers.append(merged(one, {"metadata": {"labels": {"wanted": str(wanted.selects(one))}}}))
    by_label = order(servers, selectors=[{"matchLabels": {"wanted": "True"}}], **request)
    assert order(servers, selectors=[expression(*selector)], **request) == by_label
    assert len(by_label) > 20


def test_requests_with_expressions_of_their_own_do_not_look_at_every_server():
    def labels(n):
        return {"id": str(n), "shard": str(n % 100), "all": ""}

    model = server("model")
    candidates = Candidates(
        merged(model, {"metadata": {"name": f"s{n}", "labels": labels(n)}, "status": {"nodeName": f"n{n % 101}"}})
        for n in range(10_000)
    )
    rng = random.Random(0)
    for scheduling in ("Packed", "Distributed"):
        candidates.choose(parse_request({"scheduling": scheduling}, "games"), rng)
        for selector, found in [
            (("id", "NotIn", "7"), True),
            (("id", "In", "7", "8"), True),
            (("id", "In", "none"), False),
            (("shard", "In", "7", "mine"), True),
            (("mine", "DoesNotExist"), True),
            (("all", "DoesNotExist"), False),
            (("all", "Exists"), True),
        ]:
            request = parse_request({"scheduling": scheduling, "selectors": [expression(*selector)]}, "games")
            chosen, calls = counting_calls(partial(candidates.choose, request, rng))
            assert (chosen is not None and request.selects(chosen)) == found
            assert calls < 2000, selector


def counting_calls(work):
    calls = []
    sys.setprofile(lambda *_: calls.append(1))
    try:
        return work(), len(calls)
    finally:
        sys.setprofile(None)


@pytest.fixture(scope="module")
def crowd():
    def one(n):
        labels = {"odd": str(n % 2), "third": str(n % 3), f"muster/request-{n}": "1.a"}
        counters = rooms(n % 10) | {"rating": {"count": n, "capacity": 10_000}}
        lists = {"players": {"capacity": 4, "values": ["a", "b", "c"][: n % 4]}}
        return server(f"s{n}", node=f"n{n % 100}", labels=labels, counters=counters, lists=lists)

    return [one(n) for n in range(10_000)]


def test_no_request_of_its_own_kind_looks_at_every_server(crowd):
    candidates, rng = Candidates(crowd), random.Random(0)
    by_rating = {"type": "Counter", "key": "rating", "order": "Descending"}
    for document, found in [
        ({"selectors": [{"counters": {"rating": {"minCount": 1200, "maxCount": 8000}}}]}, True),
        ({"selectors": [{"counters": {"rooms": {"minAvailable": 11}}}]}, False),
        ({"selectors": [{"counters": {"mine": {}}}]}, False),
        ({"selectors": [{"lists": {"players": {"minAvailable": 2}}}]}, True),
        ({"selectors": [{"matchLabels": {"odd": "1", "third": "2"}}]}, True),
        ({"selectors": [{"matchLabels": {"muster/request-7": "1.a"}}]}, True),
        ({"selectors": [expression("muster/request-7", "Exists")]}, True),
        ({"selectors": [expression("muster/request-7", "In", "other")]}, False),
        ({"selectors": [expression("muster/request-7", "NotIn", "1.a")]}, True),
        ({"priorities": [by_rating]}, True),
        ({"priorities": [{"type": "List", "key": "mine"}, {"type": "List", "key": "players"}, by_rating]}, True),
        ({"counters": {"rating": {"action": "Increment", "amount": 5000}}, "strict": True}, True),
        ({"counters": {"rooms": {"action": "Decrement", "amount": 10}}, "strict": True}, False),
        ({"lists": {"players": {"addValues": ["x", "y"]}}, "strict": True}, True),
    ]:
        for scheduling in ("Packed", "Distributed"):
            request = parse_request(document | {"scheduling": scheduling}, "games")
            chosen, calls = counting_calls(partial(candidates.choose, request, rng))
            assert (chosen is not None and request.selects(chosen)) == found, document
            assert calls < len(crowd), document


def test_only_a_repeated_query_is_kept_in_order_and_no_request_pays_for_all_of_that(crowd):
    candidates, rng = Candidates(crowd), random.Random(0)

    def cost_of_choosing(least):
        request = parse_request({"selectors": [{"counters": {"rating": {"minCount": least}}}]}, "games")
        return counting_calls(partial(candidates.choose, request, rng))[1]

    def cost_of_updating(count):
        return counting_calls(partial(candidates.update, ("games", "s0"), server("s0", counters=rooms(count))))[1]

    cost_of_updating(1)
    before = cost_of_updating(2)
    for least in range(1, 30):
        cost_of_choosing(least)
    assert cost_of_updating(3) < 1.2 * before
    costs = [cost_of_choosing(0) for _ in range(60)]
    assert max(costs) < 3 * len(crowd)
    assert costs[-1] < 100


@pytest.mark.parametrize("seed", range(3))
def test_a_new_query_gets_the_order_of_one_that_is_kept(seed):
    rng = random.Random(seed)

    def some(**fields):
        return {key: value for key, value in fields.items() if rng.random() < 0.5}

    def one(n):
        counters = some(**{key: {"count": rng.randrange(6), "capacity": rng.randrange(6)} for key in "xy"})
        lists = some(x={"capacity": rng.randrange(4), "values": list("pq"[: rng.randrange(3)])})
        labels = some(**{"muster/request-a": rng.choice("12")})
        return server(f"s{n}", node=f"n{n % 9}", labels=labels, counters=counters, lists=lists)

    servers = [one(n) for n in range(600)]
    for _ in range(40):
        bounds = some(minCount=rng.randrange(3), maxCount=4, minAvailable=rng.randrange(2), maxAvailable=3)
        change = {"action": rng.choice(["Increment", "Decrement"]), "amount": rng.randint(1, 3)}
        priorities = [
            {"type": kind, "key": key, "order": rng.choice(["Ascending", "Descending"])}
            for kind, key in rng.sample([("Counter", "x"), ("Counter", "y"), ("List", "x")], rng.randint(1, 3))
        ]
        selector = some(counters={"x": bounds}, **expression("muster/request-a", rng.choice(["In", "NotIn"]), "1"))
        document = some(counters={"y": change | some(capacity=rng.randrange(4))}, scheduling="Distributed")
        document |= {"selectors": [selector], "priorities": priorities, "strict": True}
        request = parse_request(document, "games")
        load = NodeLoad()
        kept = Ranking(query_for(request, request.selectors[0]), load)
        for each in servers:
            load.update(None, each)
            kept.place(key_of(each), each)
        assert order(servers, **document) == list(kept.names(rng)), document


def test_a_query_stays_right_while_servers_change_under_its_half_built_order():
    rng, request = random.Random(0), parse_request({"priorities": [{"type": "Counter", "key": "rooms"}]}, "games")
    servers = {n: server(f"s{n}", counters=rooms(n % 9)) for n in range(1000)}
    candidates = Candidates(servers.values())
    for _ in range(20):
        best_first = sorted(servers.values(), key=lambda each: (priority_rank(each, request.priorities), name_of(each)))
        assert list(candidates.ranked(request, rng)) == best_first
        gone, changed = rng.sample(sorted(servers), 2)
        candidates.update(key_of(servers.pop(gone)), None)
        servers[changed] = server(f"s{changed}", counters=rooms(10))
        candidates.update(key_of(servers[changed]), servers[changed])


@pytest.mark.parametrize("wanted", [4, 50])
def test_distributed_is_uniform_for_requests_that_are_all_different(wanted):
    candidates, rng = Candidates([server(f"s{n}", counters=rooms(n, 1000)) for n in range(200)]), random.Random(0)
    picks = []
    for n in range(1000):
        bounds = {"maxCount": wanted - 1, "minAvailable": n % 900}
        request = parse_request({"scheduling": "Distributed", "selectors": [{"counters": {"rooms": bounds}}]}, "games")
        picks.append(candidates.choose(request, rng)["status"]["counters"]["rooms"]["count"])
    assert set(picks) == set(range(wanted))
    assert 420 < sum(count < wanted / 2 for count in picks) < 580
    assert sorted(map(name_of, candidates.ranked(request, rng))) == sorted(f"s{n}" for n in range(wanted))
