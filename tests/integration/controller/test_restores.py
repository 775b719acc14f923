"""Stored state that moves under the controller: a backup tool's restore, and an etcd snapshot's."""

import shutil
import time
from contextlib import contextmanager

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, is_controlled_by, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import parse_timestamp
from tests.support.clusters.links import faulty_link
from tests.support.clusters.policies import dry_write, policy
from tests.support.fleets import servers_of, wait_ready
from tests.support.servers import allocate, scale, sdk_allocate, state_now
from tests.support.services import service
from tests.support.waiting import eventually

pytestmark = pytest.mark.exclusive

OWNERS_FIRST = (FLEETS, GAMESERVER_SETS, GAMESERVERS, PODS)


def as_backed_up(obj):
    kept = ("name", "labels", "annotations", "finalizers")
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key in kept}}


def lose_everything(api, namespace, faults):
    """Stops the controller, deletes the namespace's objects, and returns their backup."""
    faults.stop("controller")
    backup = {resource: api.list(resource, namespace) for resource in OWNERS_FIRST}
    for resource in reversed(OWNERS_FIRST):
        for obj in backup[resource]:
            api.patch(resource, namespace, name_of(obj), {"metadata": {"finalizers": None}})
        api.request("DELETE", resource.path(namespace), {"gracePeriodSeconds": 0})
    return backup


def restore(api, namespace, backup, *resources):
    for resource in resources:
        for obj in backup[resource]:
            api.create(resource, namespace, as_backed_up(obj))


def wait_until_whole(api, namespace, match):
    def is_whole():
        owner, servers = api.get(FLEETS, namespace, "arena"), servers_of(api, namespace, "arena")
        sets = api.list(GAMESERVER_SETS, namespace)
        assert all(is_controlled_by(each, owner) for each in sets)
        assert all(any(is_controlled_by(server, each) for each in sets) for server in servers)
        assert is_controlled_by(api.get(PODS, namespace, match), api.get(GAMESERVERS, namespace, match))
        assert (len(servers), dig(owner, "status", "allocatedReplicas")) == (3, 1)
        return True

    eventually(is_whole, 60)
    wait_ready(api, namespace, "arena", 2)
    assert state_now(api, namespace, match) == "Allocated"


@pytest.mark.parametrize("controller_runs", [True, False])
def test_restored_objects_without_owners_are_adopted(api, namespace, make_fleet, faults, controller_runs):
    match, *_ = map(name_of, make_fleet(replicas=3))
    sdk_allocate(api, namespace, match)
    backup = lose_everything(api, namespace, faults)
    if controller_runs:
        faults.start("controller")
    # Velero restores Pods first, and custom resources in alphabetical order.
    restore(api, namespace, backup, PODS, FLEETS, GAMESERVERS, GAMESERVER_SETS)
    faults.start("controller")
    wait_until_whole(api, namespace, match)


def test_a_restored_set_stays_while_its_servers_wait_to_be_adopted(api, namespace, make_fleet, faults):
    match, *_ = map(name_of, make_fleet(replicas=3))
    sdk_allocate(api, namespace, match)
    backup = lose_everything(api, namespace, faults)
    faults.start("controller")
    restore(api, namespace, backup, PODS, FLEETS)
    # The Fleet now has a set of its own, so the restored one is an old build.
    wait_ready(api, namespace, "arena", 3)
    (own_set,) = api.list(GAMESERVER_SETS, namespace)
    eventually(lambda: time.time() > parse_timestamp(own_set["metadata"]["creationTimestamp"]) + 1)
    restore(api, namespace, backup, GAMESERVERS)
    with policy(api, namespace, "has(oldObject.metadata.ownerReferences)", "Forbidden"):
        eventually(lambda: "not this one" in str(dry_write(api, namespace, match)))
        restore(api, namespace, backup, GAMESERVER_SETS)
        eventually(lambda: dig(api.get(FLEETS, namespace, "arena"), "status", "allocatedReplicas") == 1, 15)
        assert len(api.list(GAMESERVER_SETS, namespace)) == 2
    wait_until_whole(api, namespace, match)


def test_a_server_that_is_restored_without_its_status_keeps_its_pod(api, namespace, make_fleet, faults):
    (server,) = make_fleet(replicas=1)
    faults.stop("controller")
    pod = api.get(PODS, namespace, name_of(server))
    api.patch(PODS, namespace, name_of(pod), {"metadata": {"ownerReferences": None}})
    api.patch(GAMESERVERS, namespace, name_of(server), {"metadata": {"finalizers": None}})
    api.delete(GAMESERVERS, namespace, name_of(server))
    api.create(GAMESERVERS, namespace, as_backed_up(server) | {"status": {}})
    faults.start("controller")
    (restored,) = wait_ready(api, namespace, "arena", 1)
    assert (name_of(restored), restored["status"]["ports"]) == (name_of(server), server["status"]["ports"])
    assert api.get(PODS, namespace, name_of(pod))["metadata"]["uid"] == pod["metadata"]["uid"]


class Snapshot:
    def __init__(self, sandbox, faults, folder):
        self._faults, self._data, self._copy = faults, sandbox.path / "cluster/etcd", folder / "snapshot"
        with self._kubernetes_stopped():
            shutil.copytree(self._data, self._copy)

    def restore(self):
        with self._kubernetes_stopped():
            shutil.rmtree(self._data)
            shutil.copytree(self._copy, self._data)

    @contextmanager
    def _kubernetes_stopped(self):
        # Kubernetes' own programs must be restarted after a restore. Muster's keep running.
        for name in ("nodes", "kube-scheduler", "kube-controller-manager", "kube-apiserver"):
            self._faults.kill(name)
        self._faults.stop("etcd")
        yield
        self._faults.restore()


def test_after_an_etcd_restore_the_services_serve_what_is_stored(
    api, sandbox, namespace, make_fleet, faults, allocator_url, tmp_path
):
    stored = set(map(name_of, make_fleet()))
    snapshot = Snapshot(sandbox, faults, tmp_path)
    assert {allocate(allocator_url, namespace) for _ in stored} == stored
    scale(api, namespace, 12)
    wait_ready(api, namespace, "arena", 10)

    snapshot.restore()
    assert {eventually(lambda: allocate(allocator_url, namespace), 60) for _ in stored} == stored
    scale(api, namespace, 3)
    wait_ready(api, namespace, "arena", 1)
    assert len(servers_of(api, namespace, "arena")) == 3


def test_a_size_from_before_a_restore_is_not_applied_to_the_restored_servers(
    api, sandbox, namespace, make_fleet, faults, tmp_path
):
    stored = set(map(name_of, make_fleet()))
    flags = ("--sidecar-image=sidecar:1", "--lease-seconds=60")
    faults.stop("controller")
    with (
        faulty_link(sandbox.kubeconfig_for("muster-controller")) as (relay, kubeconfig),
        service(sandbox, "controller", *flags, kubeconfig=kubeconfig) as controller,
    ):
        # The snapshot must hold this controller's Lease, so that it still leads after the restore.
        eventually(lambda: "leading as" in controller.log())
        snapshot = Snapshot(sandbox, faults, tmp_path)
        scale(api, namespace, 12)
        wait_ready(api, namespace, "arena", 12)
        relay.misrouted_reads, relay.is_misrouting = rb"GET \S*/(fleets|gameserversets)\b", True
        snapshot.restore()
        # The servers' cache tries about as often as each of those two, so it has listed by then.
        enough = relay.misrouted + 6
        eventually(lambda: relay.misrouted >= enough, 60)
        assert set(map(name_of, servers_of(api, namespace, "arena"))) == stored
        relay.is_misrouting = False
        scale(api, namespace, 3)
        assert stored < set(map(name_of, wait_ready(api, namespace, "arena", 3)))
