"""The load test ends its own matches, and no other, even when its watch is behind."""

import time

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import (
    ALLOCATED,
    allocated_patch,
    ready_patch,
)
from muster.loadtest.recording.evidence import TICKET_ANNOTATION
from muster.loadtest.running.games import Games
from tests.support.fleets import servers_of
from tests.support.servers import change, sdk_allocate


def test_server_that_has_passed_to_a_stranger_is_spared_though_it_still_has_the_ticket(api, namespace, make_fleet):
    games = Games(api, "run", hold_seconds=0, reuse_percent=0)

    def take(server, ticket):
        mark = {"metadata": {"annotations": {TICKET_ANNOTATION: ticket}}}
        change(api, *key_of(server), lambda current: merged(allocated_patch(current, time.time()), mark))
        games.notice(api.get(GAMESERVERS, namespace, name_of(server)))

    ours, of_another_run, passed_on, joined, theirs = make_fleet(replicas=5)
    for server, ticket in ((ours, "run-1"), (of_another_run, "runs-1"), (passed_on, "run-2"), (joined, "run-3")):
        take(server, ticket)
    change(api, *key_of(passed_on), ready_patch)
    sdk_allocate(api, *key_of(passed_on))
    sdk_allocate(api, *key_of(joined))
    games.notice(api.get(GAMESERVERS, namespace, name_of(joined)))
    # Further seats on a shared server change nothing.
    sdk_allocate(api, *key_of(theirs))
    games.notice(api.get(GAMESERVERS, namespace, name_of(theirs)))
    for server, ticket in ((ours, "run-4"), (joined, "run-5"), (theirs, "run-6")):
        take(server, ticket)

    assert (games.shut_down_all(), games.ended) == ([], {"run-4"})
    spared = servers_of(api, namespace, "arena", ALLOCATED)
    assert set(map(name_of, spared)) == set(map(name_of, (of_another_run, passed_on, joined, theirs)))
