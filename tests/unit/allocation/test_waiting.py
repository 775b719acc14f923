"""What a request without a server asks of the fleets, and when one that waits is tried again."""

import math
import time
from dataclasses import replace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.wants import servers_wanted
from muster.allocator.calls import Mode
from muster.allocator.errors import AllocationError, Code
from muster.allocator.routing.waiting import Waiting
from tests.support.fleets import fleet
from tests.support.objects import rooms

FLEETS = [fleet("arena", counters=rooms(0, capacity=4)), fleet("duel", labels={"mode": "duel"})]
ARENA = {"matchLabels": {"agones.dev/fleet": "arena"}}


@pytest.mark.parametrize(
    ("selectors", "for_a_hundred"),
    [
        ([ARENA, {"matchLabels": {"mode": "duel"}}], {"arena": 100, "duel": 100}),
        ([{"matchLabels": {"mode": "duel", "agones.dev/sdk-map": "dunes"}}], {"duel": 100}),
        ([ARENA | {"counters": {"rooms": {"minAvailable": 5}}}], {"arena": 1}),
        ([ARENA | {"gameServerState": "Allocated"}], {}),
    ],
)
def test_the_servers_that_requests_ask_for(selectors, for_a_hundred):
    wanted = servers_wanted(parse_request({"selectors": selectors}, "games"), FLEETS)
    assert {name: math.ceil(100 * share) for name, share in wanted.items()} == for_a_hundred


@pytest.mark.parametrize(("across_clusters", "attempts"), [(False, 2), (True, 1)])
async def test_a_lost_reply_is_not_tried_again_where_ids_may_be_unknown(across_clusters, attempts):
    ids = []

    async def route(request, _mode):
        ids.append(request.request_id)
        raise AllocationError(Code.UNAVAILABLE, "no answer")

    request = parse_request({"waitSeconds": 1, "multiClusterSetting": {"enabled": across_clusters}}, "games")
    with pytest.raises(AllocationError, match="no answer"):
        await Waiting().allocate(route, replace(request, arrived=time.monotonic()), Mode.ALLOCATE)
    assert (min(len(ids), 2), len(set(ids)), all(ids)) == (attempts, 1, True)
