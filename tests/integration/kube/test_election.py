"""Elections on a real Lease, whose conditional writes decide every race."""

import asyncio
from contextlib import AsyncExitStack

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from muster.kube import Election
from muster.service.runtime import running
from tests.support.waiting import eventually_async

# Longer than any test may run, so no Lease here changes hands because it expired.
SECONDS = 3600


def candidate(client, namespace, leaders, seconds=SECONDS):
    """Returns the election and its run. `leaders` holds the elections whose job is running."""
    election = Election(client, namespace, "lead", seconds=seconds)

    async def lead():
        leaders.append(election)
        try:
            await asyncio.Event().wait()
        finally:
            leaders.remove(election)

    return election, election.run(lead)


async def test_one_of_many_wins_each_race_and_a_leader_that_stops_hands_over(api, client, namespace):
    leaders, stops = [], {}

    def all_agree_on_one_leader():
        for election in stops:
            election.look_now()
        return len(leaders) == 1 and {election.holder for election in stops} == {leaders[0].identity}

    async with AsyncExitStack() as stack:
        for _ in range(5):
            election, run = candidate(client, namespace, leaders)
            stops[election] = task = asyncio.create_task(run)
            stack.push_async_callback(stop, task)
        for term in range(1, 6):
            await eventually_async(all_agree_on_one_leader)
            assert [election for election in stops if election.leading] == leaders
            assert api.get(LEASES, namespace, "lead")["spec"]["leaseTransitions"] == term
            await stop(stops.pop(leaders[0]))
    assert not api.get(LEASES, namespace, "lead")["spec"]["holderIdentity"]


async def stop(task):
    task.cancel()
    await asyncio.wait([task])


async def test_a_leader_cannot_renew_over_another_holder(api, client, namespace):
    leaders = []
    election, run = candidate(client, namespace, leaders, seconds=5)
    async with running(run):
        await eventually_async(lambda: leaders)
        api.patch(LEASES, namespace, "lead", {"spec": {"holderIdentity": "rival", "leaseDurationSeconds": SECONDS}})
        await eventually_async(lambda: not leaders)
        assert (election.leading, election.holder) == (False, "rival")
    assert api.get(LEASES, namespace, "lead")["spec"]["holderIdentity"] == "rival"
