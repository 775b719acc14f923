"""What a takeover makes of Agones' settings."""

import pytest
import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template

from ansible_collections.muster.agones.plugins.module_utils._install.carried import report
from ansible_collections.muster.agones.plugins.module_utils._rules.install.takeover.carrying import Carried, carry_over
from ansible_collections.muster.agones.plugins.module_utils._rules.install.takeover.installation import Installation
from ansible_collections.muster.agones.plugins.module_utils._rules.install.takeover.refusals import takeover_problems
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.sidecar_settings import (
    DEFAULT_RESOURCES,
)
from tests.support.install.agones import SYSTEM, TEMPLATE_TEXT, allocator_service, deployment, in_system
from tests.support.manual import ROOT


def read(name):
    return yaml.safe_load((ROOT / "roles/control_plane" / name).read_text())


DEFAULTS = read("vars/main.yml")["__control_plane_resources"]
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "agones"}}}
MONITOR = in_system(
    "v1",
    "ServiceMonitor",
    "agones-controller-monitor",
    {"labels": {"release": "prometheus", "heritage": "Helm", "team": "games"}},
    spec={"endpoints": [{"interval": "15s"}]},
)


def controller(**settings):
    return deployment("controller", **settings)


def allocator(**settings):
    return deployment("allocator", **settings)


def binding(namespace, role):
    return in_system("v1", "RoleBinding", "a", {"namespace": namespace}, roleRef={"kind": "ClusterRole", "name": role})


def certificate(**spec):
    return in_system("v1", "Certificate", "own", spec=spec)


def carried(*objects):
    return carry_over(Installation(objects), DEFAULTS, [])


ON_NODES = deployment("extensions", replicas=2, pod={"hostNetwork": True})
RANGES = {"MIN_PORT": "7100", "MAX_PORT": "7200", "ADDITIONAL_PORT_RANGES": '{"voice":[9000,9100]}'}
CARRIED = [
    ([controller()], "namespace", SYSTEM),
    ([controller(), binding("games", "agones-sdk"), binding("other", "view")], "game_namespaces", ["games"]),
    ([controller(**RANGES)], "port_ranges", {"default": [7100, 7200], "voice": [9000, 9100]}),
    ([controller(FEATURE_GATES="Example=false&PlayerTracking=1")], "player_tracking", True),
    ([controller(LOG_LEVEL="Warn")], "log_level", "warning"),
    ([controller(ALWAYS_PULL_SIDECAR="true")], "sidecar_image_pull_policy", "Always"),
    ([controller(replicas=5)], "controller_replicas", 5),
    ([controller(pod={"imagePullSecrets": [{"name": "pull"}]})], "image_pull_secrets", ["pull"]),
    (
        [
            controller(SDK_SERVICE_ACCOUNT="games"),
            in_system("v1", "ServiceAccount", "games", {"namespace": "a"}, imagePullSecrets=[{"name": "builds"}]),
        ],
        "image_pull_secrets",
        ["builds"],
    ),
    ([controller(pod={"nodeSelector": {"pool": "a"}})], "pods.controller.spec", {"nodeSelector": {"pool": "a"}}),
    (
        [controller(pod={"topologySpreadConstraints": [SPREAD]})],
        "pods.controller.spec.topologySpreadConstraints",
        [SPREAD | {"labelSelector": {"matchLabels": {"app.kubernetes.io/name": "muster-controller"}}}],
    ),
    (
        [controller(metadata={"labels": {"team": "a", "release": "b", "app.kubernetes.io/instance": "argo"}})],
        "pods.controller.labels",
        {"team": "a"},
    ),
    ([controller(TZ="UTC", GOGC="50", API_TOKEN="x")], "pods.controller.env", [{"name": "TZ", "value": "UTC"}]),
    ([controller(metadata={"annotations": {}})], "monitoring", {"scrape_annotations": False}),
    (
        [controller(), MONITOR],
        "monitoring",
        {"service_monitors": True, "interval": "15s", "labels": {"release": "prometheus", "team": "games"}},
    ),
    (
        [controller(container={"resources": {"requests": {"memory": "3Gi"}}})],
        "resources.controller",
        {"requests": {"cpu": "100m", "memory": "3Gi"}, "limits": {"memory": "3Gi"}},
    ),
    # A game Pod that was Guaranteed stays so.
    (
        [
            controller(
                SIDECAR_CPU_REQUEST="50m",
                SIDECAR_CPU_LIMIT="50m",
                SIDECAR_MEMORY_REQUEST="32Mi",
                SIDECAR_MEMORY_LIMIT="32Mi",
            )
        ],
        "sidecar_resources",
        {side: {"cpu": "200m", "memory": DEFAULT_RESOURCES["limits"]["memory"]} for side in ("requests", "limits")},
    ),
    ([controller(SIDECAR_CPU_REQUEST="30m", SIDECAR_MEMORY_LIMIT="0")], "sidecar_resources", None),
    ([allocator(DISABLE_MTLS="true")], "allocator_security", "tls"),
    ([allocator(HTTP_UNALLOCATED_STATUS_CODE="503")], "allocator_no_capacity_status", 503),
    ([allocator(HTTP_PORT="9443", GRPC_PORT="9444")], "pods.allocator.ports", {"allocation": 9443, "grpc": 9444}),
    ([allocator(), deployment("extensions")], "pods.allocator.ports", {"api": 8081}),
    ([allocator(replicas=3), ON_NODES], "pods.allocator", {"host_network": True}),
    ([allocator(replicas=3), ON_NODES], "allocator_replicas", 2),
    ([allocator(DISABLE_TLS="true"), ON_NODES], "pods", None),
    ([allocator(), in_system("v1", "Secret", "allocator-client-ca")], "client_pairs", False),
    ([controller(), in_system("v1", "ValidatingWebhookConfiguration", "a")], "allocation_api", False),
    ([allocator(), allocator_service(ports=[{"port": 443, "nodePort": 30443}])], "services", None),
    (
        [allocator(), allocator_service(ipFamilyPolicy="PreferDualStack", ipFamilies=["IPv6", "IPv4"])],
        "services.allocator",
        {"ip_family_policy": "PreferDualStack", "ip_families": ["IPv6", "IPv4"]},
    ),
    ([controller(), deployment("ping", HTTP_RESPONSE="pong")], "ping_http_response", "pong"),
    ([controller(), deployment("ping")], "ping_replicas", None),
]


@pytest.mark.parametrize(("objects", "path", "value"), CARRIED)
def test_what_is_carried(objects, path, value):
    assert dig(carried(*objects).variables, *path.split(".")) == value


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([controller(NUM_WORKERS="7")], "agones-controller: NUM_WORKERS=7: Muster paces"),
        ([controller(SIDECAR_CPU_REQUEST="30m")], "the chart's defaults for a Go program"),
        ([controller(SIDECAR_MEMORY_LIMIT="32Mi")], "limits.memory=32Mi: It is sized for a Go program"),
        ([controller(FEATURE_GATES="SidecarContainers=false")], "SidecarContainers=false"),
        ([controller(replicas=0)], "scaled to 0"),
        ([controller(HTTPS_PROXY="http://me:word@proxy")], "HTTPS_PROXY: Its value may be a secret"),
        ([controller(container={"env": [{"name": "MIN_PORT", "valueFrom": {"a": 1}}]})], "MIN_PORT: Its value is kept"),
        ([controller(pod={"initContainers": [{"name": "mesh"}]})], "container mesh"),
        ([controller(pod={"affinity": {"podAntiAffinity": {"a": 1}}})], "podAntiAffinity"),
        ([allocator(HTTP_UNALLOCATED_STATUS_CODE="418")], "The status 418"),
        ([allocator(), deployment("extensions", pod={"nodeSelector": {"a": "b"}})], "agones-extensions: nodeSelector"),
        (
            [allocator(), allocator_service(ports=[{"nodePort": 30443}])],
            "(type LoadBalancer, node port 30443): It stays",
        ),
        ([allocator(), certificate(secretName="allocator-tls")], "uses its Secret allocator-tls"),
        ([allocator(), certificate(dnsNames=["agones-controller-service.a.svc"])], "control_plane_certificate_issuer"),
        ([], "All other settings"),
    ],
)
def test_what_is_listed_with_a_reason(objects, words):
    result = carried(*objects)
    assert words in "\n".join(result.left_out)
    assert "word@" not in repr(result)


def test_every_carried_variable_takes_the_place_of_its_default():
    defaults = read("defaults/main.yml")
    # This one has no default, so its template reads it.
    names = {name for objects, *_ in CARRIED for name in carried(*objects).variables} - {"sidecar_image_pull_policy"}
    assert not {name for name in names if f"__control_plane_carried.{name} " not in defaults[f"control_plane_{name}"]}


@pytest.mark.parametrize(("own", "secret"), [({}, "theirs"), ({"client_pairs": True}, ""), ({"client_cas": ["a"]}, "")])
def test_the_operators_own_clients_win_over_a_carried_list_of_issuers(own, secret):
    variables = {"control_plane_client_pairs": False, "control_plane_client_cas": []}
    variables |= {f"control_plane_{name}": value for name, value in own.items()}
    templar = Templar(variables=variables | {"__control_plane_carried": {"client_ca_secret": "theirs"}})
    assert templar.template(trust_as_template(read("defaults/main.yml")["control_plane_client_ca_secret"])) == secret


def test_a_shared_pod_spec_wins_and_a_host_takes_no_pod_settings():
    result = carried(controller(pod={"nodeSelector": {"a": "b"}, "runtimeClassName": "c"}))
    assert result.usable("cluster", ["nodeSelector"]).variables["pods"]["controller"]["spec"] == {
        "runtimeClassName": "c"
    }
    assert "nodeSelector" in result.usable("cluster", []).variables["pods"]["controller"]["spec"]
    assert "pods" not in result.usable("host", []).variables


@pytest.mark.parametrize(
    ("running", "kept"), [(["a", "b"], False), (["a", "b", "c"], False), (["b"], True), ([], True)]
)
def test_the_record_counts_once_agones_is_being_stopped(running, kept):
    assert Carried(running=["a", "b"]).outlasts(running) == kept


def test_the_yaml_to_keep_holds_no_template():
    result = Carried({"ping_http_response": TEMPLATE_TEXT})
    text = yaml.safe_load(report(result, result, SYSTEM)["manifest"])["data"]["variables.yml"]
    variables = DataLoader().load(trust_as_template(text))
    assert Templar().template(variables) == {"control_plane_ping_http_response": TEMPLATE_TEXT}


def layout(port=8443, **spec):
    service = {"annotations": {}, "spec": {"type": "ClusterIP"} | spec}
    return {"pods": {"allocator": {"ports": {"allocation": port}}}, "services": {"allocator": service}}


FITTING = {
    "namespace": SYSTEM,
    "game_namespaces": ["games", "more"],
    "port_ranges": {"default": [7100, 7200], "voice": [9000, 9100]},
    "player_tracking": True,
    "allocator_security": "tls",
    "layout": layout(type="LoadBalancer", loadBalancerSourceRanges=["0.0.0.0/0"]),
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"namespace": "muster-system"}, "namespace to agones-system"),
        ({"game_namespaces": ["default"]}, "Add games to"),
        ({"port_ranges": {"default": [7100, 7200]}}, "port_ranges.voice to [9000, 9100]"),
        ({"player_tracking": False}, "player_tracking to true"),
        ({"allocator_security": "mtls"}, "allocator_security to tls"),
        ({"layout": layout(port=9443)}, "ports to 8443"),
        ({"layout": layout(type="LoadBalancer")}, "a second load balancer"),
    ],
)
def test_a_takeover_changes_no_setting_unnoticed(change, words):
    objects = [
        controller(FEATURE_GATES="Example=false&PlayerTracking=true", **RANGES),
        allocator(DISABLE_TLS="false", DISABLE_MTLS="true"),
        allocator_service(loadBalancerSourceRanges=["192.0.2.0/24"]),
    ]
    (problem,) = takeover_problems(Installation(objects, frozenset({"games"})), FITTING | change)
    assert words in problem
