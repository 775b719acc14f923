"""A write that was stored counts as a change, even if its reply never came."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._install.uninstall import Uninstaller
from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS, PODS
from tests.support.clusters.nodes import fleet_on, private_nodes, selector_for
from tests.support.clusters.relay import HANG_UP, at_write, lose_reply, relay
from tests.support.clusters.rights import make_sidecar_account
from tests.support.fleets import fleet, gameserver
from tests.support.modules import run_module
from tests.support.servers import wait_state

pytestmark = pytest.mark.simulated


def losing_replies():
    """An `intercept` that drops the first reply to each write."""
    seen = set()

    def intercept(call):
        answer, request = call.forward(), (call.method, call.path, call.body)
        if not call.is_write or b'"dryRun":["All"]' in call.body or request in seen or answer[0] >= 300:
            return answer
        seen.add(request)
        return HANG_UP

    return intercept


@pytest.fixture
def changed(run):
    def run_with_losses(module, **args):
        result = run(module, intercept=losing_replies(), **args)
        assert (result["failed"], result["changed"]) == (False, True), result
        return result

    return run_with_losses


def test_manifests_are_created_scaled_and_deleted(changed):
    changed("fleet", definition=fleet(replicas=0))
    changed("fleet", name="arena", replicas=1)
    policy = {"type": "Buffer", "buffer": {"bufferSize": 1, "maxReplicas": 2}}
    changed("fleet_autoscaler", name="arena", definition={"spec": {"fleetName": "arena", "policy": policy}})
    changed("fleet_autoscaler", name="arena", state="absent")
    changed("fleet", name="arena", state="absent")


def test_a_server_is_created_patched_and_shut_down(changed):
    changed("gameserver", definition=gameserver(), wait=True)
    for change in ({"labels": {"map": "dunes"}}, {"state": "Reserved"}, {"state": "Allocated"}):
        assert changed("gameserver_patch", name="solo", **change)["patched"] == ["solo"]
    changed("gameserver_patch", name="solo", state="Ready", force=True)
    changed("gameserver", name="solo", state="absent")


def test_a_fleet_that_only_scales_to_zero_for_its_match(changed, api, namespace, make_fleet, start_match):
    start_match(make_fleet(replicas=1)[0])
    api.patch(FLEETS, namespace, "arena", {"metadata": {"annotations": {names.END_MATCHES_ANNOTATION: "true"}}})
    (diff,) = changed("fleet", name="arena", state="absent")["diff"]
    assert diff["before"] != diff["after"]


def test_a_rollback(run, make_fleet):
    make_fleet(replicas=1)
    impatient = {"wait": True, "wait_timeout": 1, "rollback": True}
    result = run("fleet", definition=fleet(simulate="never"), intercept=losing_replies(), **impatient)
    assert result["rolled_back"] == ["arena"]


def test_a_task_that_gives_up_on_a_write_says_that_it_may_have_changed_something(run):
    result = run("fleet", definition=fleet(replicas=0), intercept=at_write(FLEETS, lose_reply), request_retries=0)
    assert (result["failed"], result["changed"]) == (True, True)


def failing_after_a_lost_reply():
    """An `intercept` that drops the first write's reply, passes its repeat on, and refuses every later read."""
    writes = []

    def intercept(call):
        if not call.is_write:
            return (503, b"") if writes else call.forward()
        writes.append(call)
        return lose_reply(call) if len(writes) == 1 else call.forward()

    return intercept


def test_a_task_that_cannot_read_its_write_back_says_that_it_may_have_changed_something(run, api, namespace):
    with private_nodes(api, namespace, 1) as nodes:
        for module, args in [("fleet", {"definition": fleet(replicas=0)}), ("node_drain", {"name": nodes[0]})]:
            result = run(module, intercept=failing_after_a_lost_reply(), request_retries=1, **args)
            assert (result["failed"], result["changed"]) == (True, True), module


@pytest.mark.needs_muster
def test_a_repeated_allocation_that_only_labels_the_pod(run, changed, api, namespace):
    # The controller leaves a development server's Pod alone, as Agones' does with every Pod's labels.
    ports = [{"portPolicy": "Static", "containerPort": 1, "hostPort": 6003}]
    metadata = {"annotations": {"agones.dev/dev-address": "127.0.0.9"}, "labels": {names.FLEET_LABEL: "arena"}}
    api.create(GAMESERVERS, namespace, merged(gameserver(ports=ports), {"metadata": metadata}))
    wait_state(api, namespace, "solo", "Ready")
    request = {"fleet": "arena", "request_id": "final", "pod_metadata": {"labels": {"map": "harbour"}}}
    assert run("allocation", **request)["changed"]
    make_sidecar_account(api, namespace)
    spec = {"containers": [{"name": "game", "image": "game"}], "serviceAccountName": names.SDK_SERVICE_ACCOUNT}
    api.create(PODS, namespace, {"metadata": {"name": "solo"}, "spec": spec | {"schedulerName": "nobody"}})
    changed("allocation", **request)


def test_nodes_are_drained_opened_and_compacted(changed, api, namespace):
    with private_nodes(api, namespace, 2) as nodes:
        changed("node_drain", name=nodes[0])
        changed("node_drain", name=nodes[0], state="open")
        fleet_on(api, namespace, nodes, [1, 1])
        assert len(changed("node_compact", selector=selector_for(namespace))["retired"]) == 1


def test_certificates_are_written(changed, namespace):
    assert f"Secret {namespace}/allocator-tls" in changed("internal_certificates", server_names=["a"])["written"]
    assert changed("internal_certificates", server_names=["b"])["written"] == [f"Secret {namespace}/allocator-tls"]


def test_an_installed_object_is_applied_and_a_second_run_is_still_no_change(sandbox, namespace):
    manifest = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a", "namespace": namespace}}
    args = {"part": "services", "manifests": [json.dumps(manifest)]}
    for expected in (True, False):
        with relay(sandbox.kubeconfig, losing_replies()) as connection:
            result = run_module("internal_apply", args | connection)
        assert (result["failed"], result["changed"]) == (False, expected), result


def test_an_uninstall_reports_a_finalizer_that_it_removed(sandbox, api, namespace):
    held = api.create(
        FLEETS, namespace, fleet(replicas=0) | {"metadata": {"name": "a", "finalizers": ["example.com/a"]}}
    )
    with relay(sandbox.kubeconfig, losing_replies()) as connection:
        uninstaller = Uninstaller(Client(connection), {"matches": "refuse", "keep_servers": True})
        uninstaller._release(held, frozenset({"example.com/a"}))
    assert list(uninstaller._done) == [f"Fleet {namespace}/a (finalizer)"]
