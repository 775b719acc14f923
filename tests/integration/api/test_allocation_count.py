"""Only the writes that count a match may change a server's count of allocations."""

import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._kube.client import retry_conflicts
from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes as sdk
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.allocation_count import allocation_count
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import allocated_patch, ready_patch
from tests.support.fleets import fleet, gameserver, wait_ready
from tests.support.servers import wait_state
from tests.support.waiting import eventually

pytestmark = pytest.mark.needs_muster("only Muster keeps this count")


def annotated(key, value):
    return {"metadata": {"annotations": {key: value}}}


def write(api, server, patch_for):
    place = GAMESERVERS, *key_of(server)
    return retry_conflicts(lambda: api.patch(*place, patch_for(api.get(*place))))


def allocate(server):
    return allocated_patch(server, time.time())


def total(api, namespace):
    return dig(api.get(FLEETS, namespace, "arena"), "status", "totalAllocations")


def test_a_hand_edit_is_refused_and_the_total_stays_exact(api, namespace, make_fleet):
    used, idle = make_fleet()
    write(api, used, allocate)
    edits = [(idle, "1"), (idle, "1000"), *((used, value) for value in ("2", "1000000", "0", "-1", "many", None))]
    for server, value in edits:
        with pytest.raises(RejectedError, match="muster/allocations"):
            api.patch(GAMESERVERS, *key_of(server), annotated(names.ALLOCATIONS_ANNOTATION, value))
    with pytest.raises(RejectedError, match="muster/allocations"):
        write(api, idle, lambda server: merged(allocate(server), annotated(names.ALLOCATIONS_ANNOTATION, "50")))
    eventually(lambda: total(api, namespace) == 1)


def test_every_program_can_still_count(api, namespace, make_fleet):
    (server,) = make_fleet(replicas=1)
    for patch_for in (allocate, allocate, ready_patch):
        write(api, server, patch_for)

    # Agones' sidecar stores no count, so the controller adds it.
    by_agones = annotated(names.LAST_ALLOCATED_ANNOTATION, "2030-01-01T00:00:00Z")
    api.patch(GAMESERVERS, *key_of(server), by_agones)
    eventually(lambda: annotations_of(api.get(GAMESERVERS, *key_of(server)))[names.ALLOCATIONS_ANNOTATION] == "2")

    # Our sidecar may put several calls into one write.
    calls = [call for now in range(3) for call in (sdk.Allocate(now), sdk.Ready())]
    signature = annotated(names.SDK_WRITE_ANNOTATION, "a.1")
    write(api, server, lambda current: merged(sdk.sdk_patch(current, calls), signature))
    eventually(lambda: total(api, namespace) == 5)


@pytest.mark.parametrize(("restored", "after"), [("41", 42), ("many", 1)])
def test_a_restored_server_keeps_its_count_and_can_be_allocated(api, namespace, restored, after):
    server = api.create(GAMESERVERS, namespace, merged(gameserver(), annotated(names.ALLOCATIONS_ANNOTATION, restored)))
    wait_state(api, namespace, "solo", "Ready")
    assert allocation_count(write(api, server, allocate)) == after


def test_a_count_in_a_template_is_not_handed_on(api, namespace):
    api.create(FLEETS, namespace, merged(fleet(), {"spec": {"template": annotated(names.ALLOCATIONS_ANNOTATION, "9")}}))
    assert list(map(allocation_count, wait_ready(api, namespace, "arena", 2))) == [0, 0]
