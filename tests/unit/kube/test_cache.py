"""How a cache orders lists, events and replies that arrive out of step, and when it tries again."""

import itertools
from contextlib import asynccontextmanager

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import error_for_reply
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    labels_of,
    name_of,
    set_aside_reason,
    version_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from muster.kube import Cache, GoneError, NotFoundError, UnavailableError
from muster.service.runtime import running
from tests.unit.kube.scripted import HANG, Late, ScriptedClient, sleep_until

pytestmark = pytest.mark.looptime(start=0, end=1000)

DOWN = UnavailableError(503, "down")
EXPIRED = GoneError(410, "too old resource version")


def server(name, version, **metadata):
    identity = {"namespace": "games", "name": name, "uid": name, "resourceVersion": str(version)}
    return {"kind": "GameServer", "metadata": identity | metadata}


def page(version, *items, **metadata):
    return {"metadata": {"resourceVersion": str(version)} | metadata, "items": list(items)}


def held(cache):
    return {name_of(each): version_of(each) for each in cache}


def changes_of(cache):
    """A list that gains (name, old version, new version) for each change."""
    changes = []
    cache.listen(
        lambda old, new: changes.append((name_of(old or new), old and version_of(old), new and version_of(new)))
    )
    return changes


@asynccontextmanager
async def following(*replies):
    """The block starts at 0.001 s, when every reply that is not late has arrived."""
    client = ScriptedClient(*replies)
    cache = Cache(client, GAMESERVERS)
    async with running(cache.run()):
        await sleep_until(0.001)
        yield cache, client


async def test_nothing_shows_until_the_last_page_has_come():
    first, last = page(5, server("a", 1), **{"continue": "more"}), page(5, server("b", 2))
    async with following(first, Late(1, last)) as (cache, client):
        assert (cache.synced.is_set(), held(cache)) == (False, {})
        await sleep_until(2)
        assert (cache.synced.is_set(), held(cache)) == (True, {"a": 1, "b": 2})
        assert (client.calls[-1].method, client.calls[-1].sent) == ("WATCH", 5)


async def test_a_listener_hears_of_what_is_there_and_then_of_each_change():
    events = [Late(1, ("ADDED", server("b", 6))), ("MODIFIED", server("a", 7)), ("DELETED", server("b", 8)), HANG]
    async with following(page(5, server("a", 1)), events) as (cache, _):
        changes = changes_of(cache)
        await sleep_until(2)
        assert changes == [("a", None, 1), ("b", None, 6), ("a", 1, 7), ("b", 6, None)]


@pytest.mark.parametrize("ending", [[], [DOWN]])
async def test_a_watch_that_ends_resumes_from_its_last_bookmark_without_a_list(ending):
    events = [("ADDED", server("a", 6)), ("BOOKMARK", {"metadata": {"resourceVersion": "9"}}), *ending]
    async with following(page(5), events) as (cache, client):
        await sleep_until(1)
        assert [(call.method, call.sent) for call in client.calls] == [("GET", None), ("WATCH", 5), ("WATCH", 9)]
        assert (held(cache), cache.position) == ({"a": 6}, 9)


async def test_an_outage_keeps_the_objects_and_retries_slow_down_until_it_ends():
    async with following(page(5, server("a", 1)), *[[DOWN]] * 2, *[DOWN] * 7, page(5, server("a", 1)), [], [DOWN]) as (
        cache,
        client,
    ):
        await sleep_until(60)
        assert held(cache) == {"a": 1}
        times = [call.at for call in client.calls[1:]]
        pauses = [later - earlier for earlier, later in itertools.pairwise(times)]
        assert pauses == pytest.approx([0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5, 0, 0.01, 0.05])


async def test_an_expired_watch_is_followed_by_a_list_and_only_the_differences_are_announced():
    before = page(5, server("same", 1), server("changed", 2), server("gone", 3))
    after = page(20, server("same", 1), server("changed", 12), server("new", 13))
    async with following(before, [Late(1, EXPIRED)], DOWN, after) as (cache, client):
        changes = changes_of(cache)
        changes.clear()
        await sleep_until(2)
        assert sorted(changes) == [("changed", 2, 12), ("gone", 3, None), ("new", None, 13)]
        assert [call.method for call in client.calls] == ["GET", "WATCH", "GET", "GET", "WATCH"]


async def test_a_store_that_was_restored_from_a_backup_replaces_newer_objects():
    before, restored = page(50, server("a", 40), server("b", 45)), page(10, server("a", 4))
    async with following(before, [UnavailableError(504, "Too large resource version: 50")], restored) as (cache, _):
        await sleep_until(1)
        assert (held(cache), cache.position) == ({"a": 4}, 10)


async def test_our_own_write_shows_at_once_and_a_late_watch_neither_undoes_nor_repeats_it():
    events = [Late(1, ("MODIFIED", server("a", 6))), Late(1, ("MODIFIED", server("a", 7))), HANG]
    async with following(page(5, server("a", 1)), events, server("a", 7)) as (cache, _):
        changes = changes_of(cache)
        await cache.patch(server("a", 1), {})
        assert held(cache) == {"a": 7}
        await sleep_until(3)
        assert changes == [("a", None, 1), ("a", 1, 7)]


async def test_a_late_reply_does_not_bring_back_what_the_watch_saw_deleted():
    events = [Late(1, ("DELETED", server("a", 7))), HANG]
    async with following(page(5, server("a", 1)), events, Late(2, server("a", 6))) as (cache, _):
        await cache.patch(server("a", 1), {})
        assert held(cache) == {}


async def test_a_late_deletion_does_not_remove_a_successor_with_the_same_name():
    events = [Late(1, ("DELETED", server("a", 6))), HANG]
    async with following(page(5, server("a", 1)), events, server("a", 7, uid="successor")) as (cache, _):
        await cache.create(server("a", 0))
        await sleep_until(2)
        cache.forget(server("a", 1))
        assert held(cache) == {"a": 7}


async def test_a_slow_list_does_not_drop_what_we_created_meanwhile():
    async with following(Late(1, page(5, server("a", 1))), server("b", 6)) as (cache, _):
        await cache.create(server("b", 0))
        await sleep_until(2)
        assert held(cache) == {"a": 1, "b": 6}


async def test_a_refresh_drops_an_object_only_when_the_api_server_says_that_it_is_gone():
    replies = (server("a", 6), DOWN, NotFoundError(404, "not found"))
    async with following(page(5, server("a", 1)), [HANG], *replies) as (cache, _):
        await cache.refresh(server("a", 1))
        with pytest.raises(UnavailableError):
            await cache.refresh(server("a", 6))
        assert held(cache) == {"a": 6}
        assert (await cache.refresh(server("a", 6)), held(cache)) == (None, {})


async def test_an_index_follows_objects_into_groups_between_them_and_out_of_them():
    def in_fleet(name, version, fleet):
        return server(name, version, labels={"fleet": fleet})

    def members():
        return [sorted(map(name_of, group(fleet))) for fleet in ("x", "y", None)]

    listed = page(5, in_fleet("a", 1, "x"), in_fleet("b", 2, "x"), server("c", 3))
    events = [Late(1, ("MODIFIED", in_fleet("a", 6, "y"))), ("DELETED", in_fleet("b", 7, "x")), HANG]
    async with following(listed, events) as (cache, _):
        group = cache.index(lambda each: labels_of(each).get("fleet"))
        assert members() == [["a", "b"], [], []]
        await sleep_until(2)
        assert members() == [[], ["a"], []]


@pytest.mark.parametrize("version", [10, 70])
async def test_after_an_outage_the_stored_state_wins_even_where_versions_went_back(version):
    before = page(50, server("older", 40), server("lost", 45), server("reused", 7, labels={"life": "first"}))
    restored = page(version, server("older", 4), server("reused", 7, labels={"life": "second"}))
    async with following(before, [Late(5, DOWN)], restored) as (cache, _):
        await sleep_until(10)
        assert (held(cache), cache.position) == ({"older": 4, "reused": 7}, version)
        assert labels_of(cache.get(("games", "reused"))) == {"life": "second"}


@pytest.mark.parametrize(
    "refusals",
    [[error_for_reply(429, b"", "5")], [error_for_reply(404, b"")] * 2, [DOWN, error_for_reply(403, b"")]],
    ids=["one long pause", "no route", "a break and then a refusal"],
)
async def test_a_restore_is_noticed_whatever_kept_the_watch_away(refusals):
    before, restored = page(50, server("a", 40)), Late(1, page(10, server("a", 4)))
    async with following(before, *([each] for each in refusals), restored) as (cache, _):
        await sleep_until(0.5)
        assert cache.may_be_ahead
        await sleep_until(20)
        assert (held(cache), cache.may_be_ahead) == ({"a": 4}, False)


async def test_an_object_that_crashes_a_listener_is_set_aside_and_the_watch_goes_on():
    events = [Late(1, ("ADDED", server("odd", 6))), ("ADDED", server("b", 7)), HANG]
    async with following(page(5), events) as (cache, _):
        cache.listen(lambda _, new: 1 / (name_of(new) != "odd"))
        changes = changes_of(cache)
        await sleep_until(2)
        assert changes == [("odd", None, 6), ("b", None, 7)]
        assert [set_aside_reason(each) for each in cache] == ["it cannot be read: ZeroDivisionError", None]
