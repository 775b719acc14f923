"""From Agones to Muster, through an upgrade, to nothing, with one match running throughout."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._install.agones import find_upstream
from ansible_collections.muster.agones.plugins.module_utils._install.carried import RECORD
from ansible_collections.muster.agones.plugins.module_utils._install.objects import marked
from ansible_collections.muster.agones.plugins.module_utils._rules.install import trial
from ansible_collections.muster.agones.plugins.module_utils._rules.install.game_accounts import pull_secrets_of
from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    CONFIG_MAPS,
    CRDS,
    DEPLOYMENTS,
    locate,
    secret_data,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATIONS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    LEASES,
    PODS,
    SECRETS,
    SERVICE_ACCOUNTS,
    Resource,
)
from tests.support.allocators import Pki
from tests.support.clusters.api import Api
from tests.support.fleets import servers_of, wait_ready
from tests.support.install import agones
from tests.support.install.playbooks import Operator, installed
from tests.support.modules import run_module
from tests.support.servers import from_fleet, scale, set_state, state_now
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")


def uids(api):
    kinds = (FLEETS, GAMESERVER_SETS, GAMESERVERS, PODS)
    return {obj["metadata"]["uid"] for kind in kinds for obj in api.list(kind, "default")}


def sidecars(api):
    return {name_of(pod): pod["spec"]["initContainers"][0]["image"] for pod in api.list(PODS, "default")}


@pytest.mark.timeout(600)
def test_takeover_upgrade_and_uninstall(bare, tmp_path):
    api, pki = Api(bare.kubeconfig), Pki(tmp_path / "agones")
    agones.create_crds(api)
    match, *_ = map(name_of, agones.create_fleet(api, ["Allocated", "Ready", "Ready"], allocations=7))
    agones.create_control_plane(api, pki)
    before = uids(api)
    operator = Operator(bare, allocator_security="mtls")

    for purpose in ("install", "uninstall"):
        refused = run_module(
            "internal_preflight", {"purpose": purpose, "namespace": "a", "runtime": "host"}, bare.kubeconfig
        )
        assert "Another control plane, Agones, is present (Deployment agones-system/agones-" in refused["msg"]
    # A variable that the operator sets wins, even at its default.
    output = operator.fails("takeover", namespace="muster-system", port_ranges={"default": [7000, 8000]})
    assert "Set control_plane_namespace to agones-system" in output
    assert "Set control_plane_port_ranges.default to [7100, 7105]" in output

    assert operator.succeeds("takeover", "--check", runtime="cluster", log_level="info")
    assert "control_plane_allocator_replicas: 3" in operator.output
    assert "control_plane_client_pairs: false" in operator.output
    assert "agones-controller: NUM_WORKERS=7: " in operator.output
    assert f"example.com/note: '{agones.TEMPLATE_TEXT}'" in operator.output
    assert "+kind: ServiceMonitor" in operator.output
    assert "-ServiceMonitor agones-system/agones-controller-monitor" in operator.output
    assert "--log-level=warning" not in operator.output
    assert "type: LoadBalancer" not in operator.output
    assert not installed(api)

    taken = {"allocator": {"type": "NodePort", "ports": [{"node_port": agones.NODE_PORT}]}}
    assert "port is already allocated" in operator.fails("takeover", runtime="cluster", services=taken)
    nowhere = {"nodeSelector": {"example.com/absent": "true"}}
    assert "muster-trial" in operator.fails("takeover", runtime="cluster", pod_spec=nowhere, wait_timeout=1)
    # Nothing listens behind a simulated Pod, so its port is closed to the API server.
    assert "Open port 8081 in the firewall" in operator.fails("takeover", runtime="cluster", wait_timeout=15)
    assert "cannot run Muster" in operator.fails("takeover", host_python=str(tmp_path / "absent"))
    # Agones' sidecar names no memory, so it fits a range that Muster's does not.
    small = {"limits": [{"type": "Container", "max": {"memory": "256Mi"}}]}
    api.create(LIMIT_RANGES, "default", {"metadata": {"name": "small"}, "spec": small})
    assert "default/arena: " in operator.fails("takeover")
    assert "maximum memory usage per Container is 256Mi" in operator.output
    api.delete(LIMIT_RANGES, "default", "small")
    assert len(find_upstream(api).scaled_up) == 3
    assert not installed(api)
    assert not marked(api, trial.KINDS, trial.PART)

    operator.variables["client_pairs"] = True
    # While one of Agones' Pods lingers, nothing of Muster starts.
    (lingering,) = api.list(PODS, agones.SYSTEM, labels="agones.dev/role=controller")
    api.patch(*locate(lingering), {"metadata": {"finalizers": ["example.com/slow"]}})
    assert f"Pod agones-system/{name_of(lingering)}" in operator.fails("takeover", wait_timeout=1)
    assert installed(api) == {f"ConfigMap {agones.SYSTEM}/{RECORD}"}
    carried = api.get(CONFIG_MAPS, agones.SYSTEM, RECORD)["data"]
    assert not bare.services.names()
    assert len(find_upstream(api).hooks) == 3
    api.patch(*locate(lingering), {"metadata": {"finalizers": None}})

    own = {"metadata": {"name": "agones-sdk"}, "imagePullSecrets": [{"name": "builds"}]}
    api.create(SERVICE_ACCOUNTS, "default", own)
    operator.variables["image_pull_secrets"] = ["mirror"]
    operator.succeeds("takeover")
    assert pull_secrets_of(api.get(SERVICE_ACCOUNTS, "default", "agones-sdk")) == ["builds", "mirror"]
    assert not find_upstream(api).signs
    assert api.get(CONFIG_MAPS, agones.SYSTEM, RECORD)["data"] == carried
    assert "control_plane_allocator_replicas: 3" in carried["variables.yml"]
    assert [each["spec"]["replicas"] for each in api.list(DEPLOYMENTS, agones.SYSTEM)] == [0, 0, 0]
    eventually(lambda: dig(api.get(FLEETS, "default", "arena"), "status", "totalAllocations") == 7)
    wait_ready(api, "default", "arena", 2)
    assert uids(api) == before
    assert set(sidecars(api).values()) == {agones.SIDECAR}
    assert operator.succeeds("takeover") == 0, operator.output

    # A matchmaker keeps its certificates, and the total and the ports carry on.
    [listener] = json.loads(bare.role_variables.read_text())["control_plane_host_allocators"]
    url = f"https://127.0.0.1:{listener['http_port']}/gameserverallocation"
    second = urllib3.PoolManager(ssl_context=pki.context(pki)).request("POST", url, json=from_fleet("default")).json()
    eventually(lambda: dig(api.get(FLEETS, "default", "arena"), "status", "allocations") == 8)
    assert api.create(ALLOCATIONS, "default", {"spec": {}}, dry_run=True)["status"]["state"] == "Allocated"
    scale(api, "default", 6)
    wait_ready(api, "default", "arena", 4)
    ports = [server["status"]["ports"][0]["port"] for server in servers_of(api, "default", "arena")]
    assert sorted(ports) == list(range(7100, 7106))
    scale(api, "default", 3)
    set_state(api, "default", second["gameServerName"], "Shutdown")

    operator.variables["image"] = "example.com/muster:2"
    assert "default/arena: " in operator.fails("upgrade", sdk_version="1.41", sdk_accept="guaranteed")
    operator.succeeds("upgrade", upgrade_fleets=True)
    # The upgrade was given neither the namespace nor Agones' other settings.
    assert "--port-range=default=7100-7105" in bare.services.program("controller-1").argv
    nothing = urllib3.PoolManager(ssl_context=pki.context(pki), retries=False)
    assert nothing.request("POST", url, json={"namespace": "kube-public"}).status == 503
    ready = map(name_of, servers_of(api, "default", "arena", "Ready"))
    assert [sidecars(api)[name] for name in ready] == ["example.com/muster:2"] * 2
    assert (state_now(api, "default", match), sidecars(api)[match]) == ("Allocated", agones.SIDECAR)
    again = run_module("internal_roll_fleets", {"image": "example.com/muster:2"}, bare.kubeconfig)
    assert (again["failed"], again["changed"]) == (False, False)

    # The annotation already names this image, yet an idle server has another, as after a downgrade.
    stale = name_of(wait_ready(api, "default", "arena", 2)[0])
    older = [{"op": "replace", "path": "/spec/initContainers/0/image", "value": "example.com/muster:1"}]
    api.request("PATCH", PODS.path("default", stale), older, content_type="application/json-patch+json")
    assert run_module("internal_roll_fleets", {"image": "example.com/muster:2"}, bare.kubeconfig)["changed"]
    eventually(lambda: stale not in sidecars(api))

    assert f"Matches are running on {match}" in operator.fails("uninstall")
    assert api.get(FLEETS, "default", "arena")["spec"]["replicas"] == 3
    arguments = {"step": "empty", "namespace": agones.SYSTEM, "matches": "wait", "matches_timeout": 0}
    assert f"matches are running on {match}" in run_module("internal_uninstall", arguments, bare.kubeconfig)["msg"]
    scale(api, "default", 2)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(operator.succeeds, "uninstall", uninstall_matches="wait", uninstall_matches_timeout=60)
        eventually(lambda: not api.get(FLEETS, "default", "arena")["spec"]["replicas"], 60)
        eventually(lambda: list(sidecars(api)) == [match])
        assert state_now(api, "default", match) == "Allocated"
        assert bare.services.pid("controller-1")
        set_state(api, "default", match, "Shutdown")
        waiting.result()
    assert not uids(api)
    assert not installed(api)
    assert not bare.services.names()
    assert not api.get(CONFIG_MAPS, agones.SYSTEM, RECORD)
    assert not api.list(LEASES, agones.SYSTEM)
    assert api.get(CRDS, None, "fleets.agones.dev")
    assert list(secret_data(api.get(SECRETS, agones.SYSTEM, "allocator-client-ca"))) == ["ca.crt"]
