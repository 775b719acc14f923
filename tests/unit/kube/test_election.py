"""When a candidate leads, renews and gives up, on a virtual clock. Its Lease lasts 10 s."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ThrottledError
from muster.kube import ConflictError, Election, NotFoundError, UnavailableError
from muster.service.runtime import running
from tests.unit.kube.scripted import ACCEPT, HANG, Late, ScriptedClient, now, sleep_until

pytestmark = pytest.mark.looptime(start=0, end=1000)

ABSENT = NotFoundError(404, "not found")
CONFLICT = ConflictError(409, "changed")
DOWN = UnavailableError(503, "down")
WINS = (ABSENT, ACCEPT)
US = "us"


def lease(holder, *, version="7", **spec):
    return {
        "metadata": {"name": "lead", "resourceVersion": version, "annotations": {"address": holder}},
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": 15, "leaseTransitions": 1} | spec,
    }


@asynccontextmanager
async def campaign(*replies, **options):
    """Yields the election, its client, and a list of the moments when its job started and stopped."""
    client, job = ScriptedClient(*replies), []
    election = Election(client, "system", "lead", seconds=10, notice={"address": "here"}, **options)
    election.identity = US

    async def lead():
        job.append((now(), "start"))
        try:
            await asyncio.Event().wait()
        finally:
            job.append((now(), "stop"))

    async with running(election.run(lead)):
        yield election, client, job


async def leading_at(election, *moments):
    seen = []
    for moment in moments:
        await sleep_until(moment)
        seen.append(election.leading)
    return seen


async def test_the_first_candidate_creates_the_lease_and_renews_it_without_reading():
    async with campaign(*WINS, *[ACCEPT] * 10) as (election, client, job):
        assert await leading_at(election, 0.5, 5) == [True, True]
        assert client.timeline() == [(0, "GET"), (0, "POST"), (2, "PUT"), (4, "PUT")]
        assert await leading_at(election, 19) == [True]
        assert (job, election.holders_notice) == ([(0, "start")], {"address": "here"})
        spec = client.calls[-1].sent["spec"]
        assert (spec["holderIdentity"], spec["leaseDurationSeconds"], spec["leaseTransitions"]) == (US, 10, 1)


@pytest.mark.parametrize("renewed", ["2001-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
async def test_a_silent_holder_is_replaced_after_its_own_duration_whatever_its_clock_says(renewed):
    silent = lease("rival", renewTime=renewed, fromTheFuture=True)
    async with campaign(*[silent] * 17, ACCEPT) as (election, client, job):
        assert await leading_at(election, 15.5) == [False]
        assert (election.holder, election.holders_notice) == ("rival", {"address": "rival"})
        assert await leading_at(election, 16.5) == [True]
        assert job == [(16, "start")]
        claim = client.calls[-1].sent
        assert claim["metadata"]["resourceVersion"] == "7"
        assert (claim["spec"]["leaseTransitions"], claim["spec"]["fromTheFuture"]) == (2, True)


async def test_a_holder_that_renews_is_never_replaced():
    async with campaign(*(lease("rival", renewTime=str(second // 10)) for second in range(60))) as (_, client, job):
        await sleep_until(59.5)
        assert (job, client.timeline()) == ([], [(second, "GET") for second in range(60)])


async def test_a_lease_that_was_handed_back_is_taken_at_the_next_look():
    async with campaign(lease("rival"), lease(""), ACCEPT) as (_, _, job):
        await sleep_until(1.5)
        assert job == [(1, "start")]


async def test_a_candidate_leaves_a_free_lease_to_others_until_it_is_prepared():
    async with campaign(*[lease("")] * 4, ACCEPT, is_prepared=lambda: now() > 2.5) as (_, _, job):
        await sleep_until(3.5)
        assert job == [(3, "start")]


async def test_the_loser_of_a_race_does_not_lead_and_learns_who_does():
    async with campaign(ABSENT, CONFLICT, lease("rival")) as (election, _, job):
        assert await leading_at(election, 0.5) == [False]
        assert (job, election.holder) == ([], "rival")


async def test_an_error_is_not_taken_for_an_absent_lease_and_a_call_that_timed_out_is_made_again():
    async with campaign(DOWN, Late(9, DOWN), *WINS) as (election, client, _):
        await sleep_until(11.5)
        assert not election.contacted.is_set()
        await sleep_until(12.5)
        assert election.contacted.is_set()
        assert client.timeline() == [(0, "GET"), (1, "GET"), (12, "GET"), (12, "POST")]


async def test_leading_ends_before_the_lease_does_even_while_a_renewal_hangs():
    async with campaign(*WINS, HANG) as (election, _, _):
        assert await leading_at(election, 8.9, 9.1) == [True, False]


async def test_a_slow_reply_does_not_lengthen_the_lead():
    async with campaign(ABSENT, Late(5, ACCEPT), HANG) as (election, _, _):
        assert await leading_at(election, 4.9, 5.1, 8.9, 9.1) == [False, True, True, False]


async def test_the_same_term_goes_on_after_an_outage():
    async with campaign(*WINS, *[DOWN] * 8, ACCEPT) as (election, client, job):
        assert await leading_at(election, 8.5, 33.5, 34.5) == [True, False, True]
        assert [call.at for call in client.calls[2:]] == [2, 3, 5, 9, 14, 19, 24, 29, 34]
        assert job == [(0, "start")]


async def test_the_job_starts_afresh_if_another_led_during_the_outage():
    handed_back = lease("", leaseTransitions=2)
    async with campaign(*WINS, *[DOWN] * 8, CONFLICT, handed_back, handed_back, ACCEPT) as (_, _, job):
        await sleep_until(34.5)
        assert job == [(0, "start"), (34, "stop"), (34, "start")]


async def test_a_leader_stops_as_soon_as_it_sees_another_holder():
    async with campaign(*WINS, CONFLICT, lease("rival")) as (election, _, job):
        assert await leading_at(election, 1.9, 2.1) == [True, False]
        assert job == [(0, "start"), (2, "stop")]


async def test_look_now_shortens_one_wait_and_never_to_nothing():
    async with campaign(*[lease("rival")] * 9) as (election, client, _):
        for moment in (0.5, 0.501):
            await sleep_until(moment)
            election.look_now()
        await sleep_until(2)
        assert [call.at for call in client.calls] == [0, 0.5, 0.53, 1.53]


async def test_a_leader_that_stops_hands_back_the_newest_version_of_the_lease():
    async with campaign(*WINS, HANG, lease(US, version="8"), ACCEPT) as (election, client, job):
        await sleep_until(3)
    release = client.calls[-1].sent
    assert (release["metadata"]["resourceVersion"], release["spec"]["holderIdentity"]) == ("8", "")
    assert (election.leading, election.holders_notice, job[-1]) == (False, {}, (3, "stop"))


@pytest.mark.parametrize(("reply", "ended"), [(lease("rival"), 1), (ABSENT, 1), (DOWN, 1), (HANG, 3)])
async def test_a_leader_that_stops_writes_nothing_unless_the_lease_is_still_its_own(reply, ended):
    async with campaign(*WINS, reply) as (election, client, _):
        await sleep_until(1)
    assert (client.timeline()[2:], now(), election.leading) == ([(1, "GET")], ended, False)


async def test_a_leader_keeps_leading_when_each_call_takes_longer_than_its_lease():
    slow = [Late(13, ACCEPT)] * 10
    async with campaign(*WINS, *slow, *[ACCEPT] * 30) as (election, client, job):
        assert all(await leading_at(election, *range(31, 200)))
        assert job == [(0, "start")]
        durations = [call.sent["spec"]["leaseDurationSeconds"] for call in client.calls[1:]]
        assert (durations[1], durations[5], durations[-1]) == (10, 54, 10)


async def test_retry_after_is_honoured():
    async with campaign(ThrottledError(429, "", {"details": {"retryAfterSeconds": 8}}), *WINS) as (_, _, job):
        await sleep_until(20)
        assert job == [(12, "start")]


@pytest.mark.parametrize(("trouble", "calm_again_at"), [((DOWN, ACCEPT), 7), ((Late(5, ACCEPT),), 11)])
async def test_a_renewal_that_fails_or_is_late_starts_the_calm_again(trouble, calm_again_at):
    async with campaign(*WINS, ACCEPT, ACCEPT, *trouble, *[ACCEPT] * 20) as (election, _, _):
        await sleep_until(5)
        assert election.calm_seconds == 5
        await sleep_until(calm_again_at - 0.75)
        assert election.calm_seconds == 0
        await sleep_until(30)
        assert election.calm_seconds == 30 - calm_again_at
