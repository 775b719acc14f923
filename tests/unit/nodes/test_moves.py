"""When a change of a node's address is doubted."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.moves import DOUBT_SECONDS, NodeMoves
from tests.support.objects import server

HOME, AWAY = "10.0.0.1", "10.0.0.2"


def report(moves, number, address, now):
    status = {"addresses": [{"type": "InternalIP", "address": address}]}
    moves.update_node(None, {"metadata": {"name": f"n{number}"}, "status": status}, now)


def on_node(number):
    return server("a", node=f"n{number}", address=HOME)


def cluster(count, address=HOME):
    """One server on each of `count` nodes, beside many nodes that have none."""
    moves = NodeMoves()
    for number in range(20):
        report(moves, number, address, 0)
    for number in range(count):
        moves.update_server(None, on_node(number), 0)
    return moves


@pytest.mark.parametrize(("count", "moved", "doubted"), [(1, 1, 0), (2, 1, 0), (5, 2, 0), (2, 2, 1), (5, 3, 1)])
def test_only_a_move_of_most_nodes_is_doubted_and_only_for_a_while(count, moved, doubted):
    moves = cluster(count)
    for number in range(moved):
        report(moves, number, AWAY, 100)
    assert moves.seconds_of_doubt("n0", 101) == doubted * (DOUBT_SECONDS - 1)
    report(moves, 0, AWAY, 110)
    assert moves.seconds_of_doubt("n0", 100 + DOUBT_SECONDS) == 0


def test_nodes_that_have_recovered_or_lost_their_servers_still_count():
    moves = cluster(5)
    for number in range(3):
        report(moves, number, AWAY, 100)
    moves.update_server(on_node(0), None, 101)
    report(moves, 1, HOME, 101)
    assert moves.seconds_of_doubt("n2", 102)


def test_a_move_from_before_the_controller_started_is_doubted_too():
    assert cluster(3, AWAY).seconds_of_doubt("n0", 0) == DOUBT_SECONDS
