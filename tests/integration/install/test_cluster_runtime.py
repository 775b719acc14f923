"""The default runtime. Its Pods are simulated, so no service answers and no controller helps."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    CRDS,
    DEPLOYMENTS,
    SERVICES,
    resource_for,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    finalizers_of,
    name_of,
    owner_reference,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NAMESPACES,
    PODS,
    SECRETS,
)
from tests.support.clusters.api import Api
from tests.support.fleets import fleet, gameserver
from tests.support.install.limits import limit_resources
from tests.support.install.playbooks import Operator, installed
from tests.support.modules import run_module
from tests.support.servers import set_state, state_now

pytestmark = pytest.mark.cluster

SYSTEM = "muster-system"
ACCOUNTS = resource_for("v1", "ServiceAccount")


def images(api):
    return sorted(pod["spec"]["containers"][0]["image"] for pod in api.list(PODS, SYSTEM))


def preflight(kubeconfig, purpose="install", **arguments):
    arguments = {"purpose": purpose, "namespace": SYSTEM, "runtime": "cluster"} | arguments
    return "\n".join(run_module("internal_preflight", arguments, kubeconfig)["problems"])


@pytest.mark.timeout(600)
def test_install_roll_back_and_uninstall(bare):
    api = Api(bare.kubeconfig)
    operator = Operator(
        bare, runtime="cluster", image="example.com/muster:1", ping_replicas=1, allocator_security="mtls"
    )

    api.create(ACCOUNTS, "default", {"metadata": {"name": "nobody"}})
    missing = preflight(bare.kubeconfig_for("nobody", "default"))
    assert "right to create, get, list, patch customresourcedefinitions.apiextensions.k8s.io" in missing
    assert "Muster is not installed" in preflight(bare.kubeconfig, "upgrade")

    assert operator.succeeds("install", "--check") == 4
    for name in ("gameservers.agones.dev", "muster-ping", "v1.allocation.agones.dev"):
        assert f"+  name: {name}\n" in operator.output
    assert not api.list(CRDS, None)
    assert not api.get(NAMESPACES, None, SYSTEM)

    # The API server admits the Pods under its strictest standard, a quota and a LimitRange.
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.create(NAMESPACES, None, {"metadata": {"name": SYSTEM, "labels": restricted}})
    limit_resources(api, SYSTEM)
    operator.variables["allocation_api"] = False
    assert operator.succeeds("install") == 4
    assert images(api) == ["example.com/muster:1"] * 5
    assert operator.succeeds("install") == 0, operator.output
    assert "Set control_plane_namespace" in preflight(bare.kubeconfig, namespace="elsewhere")
    assert "with control_plane_runtime=cluster" in operator.fails("install", runtime="host", host_state="stopped")

    pods = {name_of(pod) for pod in api.list(PODS, SYSTEM)}
    nowhere = {"nodeSelector": {"example.com/absent": "true"}}
    output = operator.fails("upgrade", image="example.com/muster:2", pod_spec=nowhere, wait_timeout=15)
    assert "Unschedulable" in output
    assert "rolled back to their last healthy release" in output
    assert pods == {name_of(pod) for pod in api.list(PODS, SYSTEM)}
    assert {each["spec"]["template"]["spec"]["containers"][0]["image"] for each in api.list(DEPLOYMENTS, SYSTEM)} == {
        "example.com/muster:1"
    }

    # As if a later release had stored a field that this one does not know.
    api.create(FLEETS, "default", fleet() | {"metadata": {"name": "arena", "finalizers": ["muster/drain"]}})
    crd = api.get(CRDS, None, "fleets.agones.dev")
    older = {key: crd[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": {"name": name_of(crd)}}
    del older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["replicas"]
    refused = run_module("internal_apply", {"manifests": [json.dumps(older)]}, bare.kubeconfig)
    assert "would drop spec.replicas from Fleet default/arena" in refused["msg"]
    assert api.get(FLEETS, "default", "arena")["spec"]["replicas"] == 2

    match = gameserver() | {"metadata": {"name": "solo", "finalizers": ["agones.dev/controller"]}}
    api.create(GAMESERVERS, "default", match | {"status": {"state": "Reserved"}})
    everything = installed(api)
    ending = {"uninstall_matches": "force", "uninstall_purge": True}
    assert operator.succeeds("uninstall", "--check", **ending) == 2
    assert (installed(api), state_now(api, "default", "solo")) == (everything, "Reserved")

    # Only Muster's finalizer keeps the match of a deleted set from being collected.
    metadata = {"name": "gone", "finalizers": ["muster/drain"]}
    gone = api.create(GAMESERVER_SETS, "default", {"metadata": metadata, "spec": fleet()["spec"]})
    metadata = {"name": "last", "ownerReferences": [owner_reference(gone)]}
    api.create(GAMESERVERS, "default", gameserver() | {"metadata": metadata, "status": {"state": "Allocated"}})
    api.delete(GAMESERVER_SETS, "default", "gone")
    assert "run on last, and would end without Muster" in operator.fails("uninstall", uninstall_keep_servers=True)
    assert installed(api) == everything
    set_state(api, "default", "last", "Shutdown")

    operator.succeeds("uninstall", uninstall_keep_servers=True)
    assert state_now(api, "default", "solo") == "Reserved"
    assert not finalizers_of(api.get(FLEETS, "default", "arena"))
    assert "muster/sidecar-settings" not in annotations_of(api.get(ACCOUNTS, "default", "agones-sdk"))
    assert not [obj for kind in (PODS, SERVICES, SECRETS) for obj in api.list(kind, SYSTEM)]

    operator.succeeds("uninstall", **ending)
    assert not installed(api)
    assert not api.list(CRDS, None)
    assert operator.succeeds("uninstall", **ending) == 0
