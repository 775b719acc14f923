"""Only the writes that count a match may change a server's count of allocations."""

import time
from contextlib import suppress
from itertools import product

import pytest

from ansible_collections.muster.agones.plugins.module_utils._kube.client import retry_conflicts
from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ConflictError, RejectedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    dig,
    key_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes as sdk
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.allocation_count import allocation_count
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import allocated_patch, ready_patch
from tests.support.clusters.api import Api
from tests.support.clusters.rights import make_sidecar_account, sidecar_kubeconfig
from tests.support.fleets import fleet, gameserver, wait_ready
from tests.support.servers import change, wait_state
from tests.support.waiting import eventually

pytestmark = pytest.mark.needs_muster("only Muster keeps this count")


def annotated(key, value):
    return {"metadata": {"annotations": {key: value}}}


def write(api, server, patch_for):
    return change(api, *key_of(server), patch_for)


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


def test_a_hand_edit_is_refused_whatever_it_changes_with_the_count(api, namespace, make_fleet):
    used, idle = make_fleet()
    write(api, used, allocate)
    signature, covered = annotated(names.SDK_WRITE_ANNOTATION, "a.1"), annotated(names.COUNTED_ANNOTATION, "mine")
    for server, value, rest in [
        (used, "1000", signature),
        (used, "0", signature),
        (idle, "1", signature),
        (used, "2", covered),
        (used, "3", merged(covered, signature)),
        (idle, "1", covered),
        (idle, "1", {"status": {"state": "Reserved"}}),
        (idle, "2", merged(covered, {"status": {"state": "Allocated"}})),
    ]:
        with pytest.raises(RejectedError, match="muster/allocations"):
            api.patch(GAMESERVERS, *key_of(server), merged(annotated(names.ALLOCATIONS_ANNOTATION, value), rest))
    eventually(lambda: total(api, namespace) == 1)


def test_every_program_can_still_count(api, sandbox, namespace, make_fleet, tmp_path):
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
    make_sidecar_account(api, namespace)
    as_sidecar = Api(sidecar_kubeconfig(api, sandbox, namespace, tmp_path, name_of(server)))
    place = GAMESERVERS, *key_of(server)
    retry_conflicts(lambda: as_sidecar.patch(*place, merged(sdk.sdk_patch(api.get(*place), calls), signature)))
    eventually(lambda: total(api, namespace) == 5)


@pytest.mark.parametrize("state", ["Ready", "Reserved", "Allocated"])
def test_a_write_may_count_what_agones_left_uncounted(api, namespace, state):
    calls = (sdk.Ready(), sdk.Reserve(0), sdk.Allocate(0))
    for number, (covered, call) in enumerate(product(("", "then", "earlier", "current"), calls)):
        annotations = {names.LAST_ALLOCATED_ANNOTATION: "then", names.COUNTED_ANNOTATION: covered}
        stored = {"metadata": {"annotations": annotations}, "status": {"state": state, "address": "192.0.2.1"}}
        server = api.create(GAMESERVERS, namespace, merged(gameserver(f"s{number}"), stored))
        # The controller may change the server first. Any other refusal fails the test.
        with suppress(ConflictError):
            api.patch(GAMESERVERS, *key_of(server), sdk.sdk_patch(server, [call]) or {})


@pytest.mark.parametrize(("restored", "after"), [("41", 42), ("many", 1)])
def test_a_restored_server_keeps_its_count_and_can_be_allocated(api, namespace, restored, after):
    server = api.create(GAMESERVERS, namespace, merged(gameserver(), annotated(names.ALLOCATIONS_ANNOTATION, restored)))
    wait_state(api, namespace, "solo", "Ready")
    assert allocation_count(write(api, server, allocate)) == after


def test_a_count_in_a_template_is_not_handed_on(api, namespace):
    api.create(FLEETS, namespace, merged(fleet(), {"spec": {"template": annotated(names.ALLOCATIONS_ANNOTATION, "9")}}))
    assert list(map(allocation_count, wait_ready(api, namespace, "arena", 2))) == [0, 0]
