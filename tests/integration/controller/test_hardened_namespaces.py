"""Game Pods under a quota, a LimitRange and the restricted Pod Security Standard."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NAMESPACES,
    PODS,
    SERVICE_ACCOUNTS,
    Resource,
)
from tests.support.fleets import IMAGE, fleet, gameserver, wait_ready
from tests.support.modules import run_module
from tests.support.pulls import NEW, ready_images, release
from tests.support.servers import allocate, condition, set_state, state_now, wait_state
from tests.support.services import service
from tests.support.waiting import eventually

QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")
LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")
GAME = {
    "name": "game",
    "image": IMAGE,
    "resources": {"limits": {"cpu": "100m", "memory": "64Mi"}},
    "securityContext": {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    },
}
HARDENED = {
    "ports": [{"name": "game", "containerPort": 7654, "portPolicy": "None"}],
    "template": {"spec": {"containers": [GAME]}},
}
GUARANTEED = {"requests": None, "limits": {"cpu": "100m"}}


@pytest.fixture(autouse=True)
def _restricted(api, namespace):
    api.patch(
        NAMESPACES, None, namespace, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )


def add_quota(api, namespace, resource, amount):
    hard = {f"requests.{resource}": amount, f"limits.{resource}": amount}
    api.create(QUOTAS, namespace, {"metadata": {"name": resource}, "spec": {"hard": hard}})
    eventually(lambda: dig(api.get(QUOTAS, namespace, resource), "status", "used"))


def test_the_defaults_are_admitted_and_only_the_sidecar_has_the_token(api, namespace, make_fleet):
    add_quota(api, namespace, "memory", "10Gi")
    limits = [{"type": "Container", "default": {"cpu": "200m", "memory": "32Mi"}, "max": {"memory": "1Gi"}}]
    api.create(LIMIT_RANGES, namespace, {"metadata": {"name": "sizes"}, "spec": {"limits": limits}})
    spec = {"containers": [GAME, GAME | {"name": "logs"}], "initContainers": [GAME | {"name": "fetch"}]}
    (server,) = make_fleet(replicas=1, container="game", **HARDENED | {"template": {"spec": spec}})
    pod = api.get(PODS, namespace, name_of(server))["spec"]
    with_mounts = [each["name"] for each in pod["initContainers"] + pod["containers"] if "volumeMounts" in each]
    assert (with_mounts, pod["automountServiceAccountToken"]) == ([names.SIDECAR_CONTAINER], False)


@pytest.mark.parametrize("least", [{}, {"cpu": "10m"}], ids=["any size", "a minimum"])
def test_the_pods_that_pull_a_release_are_admitted(api, namespace, make_fleet, least):
    add_quota(api, namespace, "memory", "10Gi")
    limits = [{"type": "Container", "default": {"cpu": "200m"}, "min": least}]
    api.create(LIMIT_RANGES, namespace, {"metadata": {"name": "sizes"}, "spec": {"limits": limits}})
    make_fleet(replicas=1, **HARDENED)
    release(api, namespace, NEW)
    eventually(lambda: ready_images(api, namespace) == [NEW])


def test_a_full_quota_holds_a_pull_until_it_has_room(api, namespace, make_fleet):
    make_fleet(replicas=1, **HARDENED)
    api.create(QUOTAS, namespace, {"metadata": {"name": "pods"}, "spec": {"hard": {"pods": "1"}}})
    eventually(lambda: dig(api.get(QUOTAS, namespace, "pods"), "status", "used"))
    release(api, namespace, NEW)
    assert "exceeded quota" in eventually(lambda: condition(api, namespace, "Stalled"))["message"]
    api.delete(QUOTAS, namespace, "pods")
    eventually(lambda: ready_images(api, namespace) == [NEW])


def test_the_fleet_module_judges_the_pod_that_the_controller_would_make(api, sandbox, namespace):
    def check(**options):
        arguments = {"namespace": namespace, "definition": fleet(**HARDENED | options)}
        return run_module("fleet", arguments, sandbox.kubeconfig, check=True)

    installed = api.get(SERVICE_ACCOUNTS, "default", names.SDK_SERVICE_ACCOUNT)["metadata"]["annotations"]
    api.create(SERVICE_ACCOUNTS, namespace, {"metadata": {"name": names.SDK_SERVICE_ACCOUNT, "annotations": installed}})
    assert "hostPort" in check(ports=[{"containerPort": 7654}])["msg"]
    add_quota(api, namespace, "cpu", "10")
    assert f"must specify limits.cpu for: {names.SIDECAR_CONTAINER}" in check()["msg"]

    settings = json.loads(installed[names.SIDECAR_SETTINGS_ANNOTATION]) | {"resources": GUARANTEED}
    annotations = {names.SIDECAR_SETTINGS_ANNOTATION: json.dumps(settings)}
    api.patch(SERVICE_ACCOUNTS, namespace, names.SDK_SERVICE_ACCOUNT, {"metadata": {"annotations": annotations}})
    admitted = check()
    assert (admitted["failed"], admitted["changed"], admitted["warnings"]) == (False, True, "[]")


def test_a_match_is_kept_from_karpenter_and_so_is_an_older_pod(api, namespace, make_fleet, allocator_url):
    def spared():
        return api.get(PODS, namespace, name)["metadata"]["annotations"].get(names.KARPENTER_ANNOTATION) == "true"

    name = name_of(*make_fleet(replicas=1, eviction={"safe": "Always"}, **HARDENED))
    assert not spared()
    stay = {"annotations": {names.AUTOSCALER_EVICT_ANNOTATION: "false"}}
    allocate(allocator_url, namespace, podMetadata=stay)
    eventually(spared)
    set_state(api, namespace, name, "RequestReady")
    eventually(lambda: not spared())
    api.patch(PODS, namespace, name, {"metadata": stay})
    eventually(spared)


@pytest.mark.exclusive
def test_other_settings_reach_new_pods_and_replace_none(api, sandbox, namespace, make_fleet, allocator_url, faults):
    def pods():
        return {each["metadata"]["uid"]: each for each in api.list(PODS, namespace)}

    make_fleet(**HARDENED)
    match, before = allocate(allocator_url, namespace), pods()
    faults.stop("controller")
    add_quota(api, namespace, "cpu", "10")
    flags = [
        "--sidecar-image=example.com/muster:1",
        f"--sidecar-resources={json.dumps(GUARANTEED)}",
        '--sidecar-security-context={"readOnlyRootFilesystem": true}',
        "--sidecar-pull-policy=Never",
        "--sidecar-log-level=Debug",
        "--assigned-user-ids",
    ]
    with service(sandbox, "controller", *flags):
        api.patch(FLEETS, namespace, "arena", {"spec": {"replicas": 3}})
        wait_ready(api, namespace, "arena", 2)
        after = pods()
        api.create(GAMESERVERS, namespace, solo := gameserver(**HARDENED))
        own = merged(solo, {"metadata": {"name": "own"}, "spec": {"sdkServer": {"logLevel": "Info"}}})
        api.create(GAMESERVERS, namespace, own)
        levels = [
            wait_state(api, namespace, name, "Ready")["spec"]["sdkServer"]["logLevel"] for name in ("solo", "own")
        ]

    assert {uid: after[uid]["spec"] for uid in before} == {uid: pod["spec"] for uid, pod in before.items()}
    assert (state_now(api, namespace, match), len(api.list(GAMESERVER_SETS, namespace))) == ("Allocated", 1)
    (new,) = (pod for uid, pod in after.items() if uid not in before)
    (sidecar,) = new["spec"]["initContainers"]
    assert (new["status"]["qosClass"], sidecar["imagePullPolicy"]) == ("Guaranteed", "Never")
    assert sidecar["securityContext"] == GAME["securityContext"] | {"readOnlyRootFilesystem": True}
    assert levels == ["Debug", "Info"]
    assert not run_module("gameserver", {"namespace": namespace, "definition": solo}, sandbox.kubeconfig)["changed"]
    assert {"name": "LOG_LEVEL", "value": "Debug"} in sidecar["env"]
