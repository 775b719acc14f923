"""A cache that follows a real API server."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATION_POLICIES, SECRETS
from muster.kube import Cache, ConflictError
from muster.service.runtime import running
from tests.support.waiting import eventually_async


def secret(namespace, name, **metadata):
    return {"metadata": {"namespace": namespace, "name": name, "labels": {"followed": "yes"}} | metadata}


async def wait_for_names(cache, names):
    await eventually_async(lambda: sorted(map(name_of, cache)) == list(names))


async def test_it_lists_every_page_and_follows_objects_in_and_out_of_its_selector(client, namespace, monkeypatch):
    monkeypatch.setattr("muster.kube.client._PAGE_SIZE", 2)
    a, b, *_ = [await client.create(SECRETS, secret(namespace, name)) for name in "abcde"]
    outside = await client.create(SECRETS, secret(namespace, "f", labels={}))
    cache = Cache(client, SECRETS, namespace, labelSelector="followed=yes")
    async with running(cache.run()):
        await cache.synced.wait()
        assert sorted(map(name_of, cache)) == list("abcde")
        await client.delete(SECRETS, a)
        await client.patch(SECRETS, b, {"metadata": {"labels": None}})
        await client.patch(SECRETS, outside, {"metadata": {"labels": {"followed": "yes"}}})
        await wait_for_names(cache, "cdef")


async def test_it_catches_up_after_the_api_server_has_forgotten_its_version(client, namespace, monkeypatch):
    def policy(name):
        header = {"apiVersion": ALLOCATION_POLICIES.api_version, "kind": ALLOCATION_POLICIES.kind}
        spec = {"priority": 1, "weight": 1, "connectionInfo": {"clusterName": "here", "namespace": namespace}}
        return header | {"metadata": {"namespace": namespace, "name": name}, "spec": spec}

    gone = await client.create(ALLOCATION_POLICIES, policy("a"))
    watch, replayed = client.watch, []

    async def watch_too_late(resource, _version, *where):
        monkeypatch.undo()
        await client.delete(ALLOCATION_POLICIES, gone)
        await client.create(ALLOCATION_POLICIES, policy("b"))
        # The API server remembers a custom resource's changes only from when its CRD was made, long after version 1.
        async for event in watch(resource, 1, *where):
            replayed.append(event)
            yield event

    monkeypatch.setattr(client, "watch", watch_too_late)
    cache = Cache(client, ALLOCATION_POLICIES, namespace)
    async with running(cache.run()):
        await wait_for_names(cache, "b")
        await client.create(ALLOCATION_POLICIES, policy("c"))
        await wait_for_names(cache, "bc")
    assert not replayed


async def test_writes_show_without_a_watch_and_a_stale_copy_changes_nothing(client, namespace):
    cache, key = Cache(client, SECRETS, namespace), (namespace, "a")
    first = await cache.create(secret(namespace, "a", finalizers=["example.com/test"]))
    second = await cache.patch(first, conditional(first, {"metadata": {"labels": {"round": "2"}}}))
    with pytest.raises(ConflictError):
        await cache.patch(first, conditional(first, {"metadata": {"labels": {"round": "3"}}}))
    with pytest.raises(ConflictError):
        await cache.delete(first, unchanged=True)
    assert cache.get(key) == second

    await cache.delete(first)
    assert cache.get(key)["metadata"]["deletionTimestamp"]
    await cache.patch(first, {"metadata": {"finalizers": None}})
    assert (await cache.refresh(first), cache.get(key)) == (None, None)

    namesake = await cache.create(secret(namespace, "a"))
    with pytest.raises(ConflictError):
        await cache.delete(first)
    assert await cache.refresh(namesake) == namesake
