import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.install.admission import admission_problem
from ansible_collections.muster.agones.plugins.module_utils._rules.install.layout.whole import read_layout
from ansible_collections.muster.agones.plugins.module_utils._rules.install.rights import needed_rights

DEFAULTS = {
    "runtime": "cluster",
    "game_namespaces": ["default"],
    "port_ranges": {"default": [7000, 8000]},
    "allocator_security": "mtls",
    "allocator_service_type": "ClusterIP",
    "ping_service_type": "LoadBalancer",
    "ping_replicas": 1,
} | dict.fromkeys(("pods", "services", "service_accounts", "monitoring", "network_policies"))
ON_NODE = {"host_network": True}


def layout(**variables):
    return read_layout(DEFAULTS | variables)


def allocator(**service):
    return {"services": {"allocator": service}}


def ping(**service):
    return {"services": {"ping_udp": service}}


def pod(**settings):
    return {"pods": {"allocator": settings}}


def policies(**settings):
    return {"network_policies": {"enabled": True, **settings}}


@pytest.mark.parametrize(
    ("variables", "start"),
    [
        (allocator(ports=[{"node_port": 30000}]), "services.allocator.ports[0].node_port: needs the type NodePort"),
        (allocator(external_traffic_policy="Local"), "services.allocator.external_traffic_policy: needs the type"),
        (
            allocator(type="NodePort", load_balancer_source_ranges=["10.0.0.0/8"]),
            "services.allocator.load_balancer_source_ranges: needs the type LoadBalancer, and the Service is NodePort",
        ),
        (allocator(ports=[{}, {"name": "grpc"}]), "services.allocator.ports: each needs a name and a port"),
        (allocator(ports=[{}, {"port": 1}]), "services.allocator.ports: each needs a name and a port"),
        (allocator(ports=[{"port": 0}]), "services.allocator.ports[0].port: must be a port from 1 to 65535, not 0"),
        (allocator(ports=[{"name": "gRPC"}]), "services.allocator.ports[0].name: 'gRPC' is not valid"),
        (allocator(ip_families=["IPv4", "IPv6"]), "services.allocator.ip_families: two need the ip_family_policy"),
        (allocator(ip_families=["IPv6", "IPv6"]), "services.allocator.ip_families: names a family twice"),
        (allocator(cluster_ip="10.0.0"), "services.allocator.cluster_ip: '10.0.0' is not an IP address"),
        (allocator(annotations={"a": True}), "services.allocator.annotations[a]: must be text"),
        (allocator(enabled="no"), "services.allocator.enabled: must be true or false"),
        (ping(cluster_ip="None"), "services.ping_udp.cluster_ip: needs the type ClusterIP"),
        (ping(load_balancer_ip="here"), "services.ping_udp.load_balancer_ip: 'here' is not an IP address"),
        (ping(load_balancer_source_ranges=["10.0.0.1"]), "services.ping_udp.load_balancer_source_ranges: '10.0.0.1'"),
        (ping(load_balancer_source_ranges="::/0"), "services.ping_udp.load_balancer_source_ranges: must be a list"),
        (
            {"services": {name: {"ports": [{"node_port": 30000}]} for name in ("ping_http", "ping_udp")}},
            "services: node port 30000 is used twice",
        ),
        (pod(labels={"app.kubernetes.io/name": "x"}), "pods.allocator.labels: the role sets the label"),
        (pod(labels={"tier": 1}), "pods.allocator.labels[tier]: must be text"),
        (pod(env=[{"name": "A", "value": 1}]), "pods.allocator.env[0].value: must be text"),
        (pod(env=[{"A": "1"}]), "pods.allocator.env[0]: must have a name"),
        (pod(env=[{"name": "A"}, {"name": "A"}]), "pods.allocator.env[1]: A is already set"),
        (pod(env=[{"name": "POD_IP"}]), "pods.allocator.env[0]: POD_IP is already set"),
        (pod(ports={"api": 443}), "pods.allocator.ports.api: must be a port from 1024"),
        (pod(ports={"api": 8443}), "pods.allocator.ports: allocation and api are both 8443"),
        (pod(ports={"https": 9000}), "pods.allocator.ports: there is no port 'https'"),
        (pod(**ON_NODE, ports={"api": 7500}), "pods.allocator.ports.api: game servers get port 7500"),
        (
            {"pods": {"allocator": ON_NODE | {"ports": {"api": 8110}}, "controller": ON_NODE}},
            "pods.allocator.ports.api: the controller has port 8110",
        ),
        ({"service_accounts": {"sdk": {"games": {}}}}, "service_accounts.sdk: 'games' is not in"),
        ({"service_accounts": {"sdk": {"default": {"a": "b"}}}}, "service_accounts.sdk.default: takes only labels"),
        ({"monitoring": {"interval": 30}}, "monitoring.interval: '30' is not a duration"),
        ({"monitoring": {"interval": "0s"}}, "monitoring.interval: '0s' is not a duration"),
        ({"monitoring": {"service_monitors": True}, "runtime": "host"}, "monitoring.service_monitors: needs control"),
        (
            {"monitoring": {"service_monitors": True}, "services": {"allocator_metrics": {"enabled": False}}},
            "services.allocator_metrics.enabled: the ServiceMonitors need",
        ),
        (policies() | {"runtime": "host"}, "network_policies.enabled: needs control_plane_runtime=cluster"),
        (policies(api_from=[{"cidr": "10.0.0.0/8"}]), "network_policies.api_from[0]: must have an ipBlock"),
        (policies(api_from=[{"podSelector": None}]), "network_policies.api_from[0]: must have an ipBlock"),
        (policies(api_from=[{"ipBlock": {"cidr": "10/8"}}]), "network_policies.api_from[0].ipBlock.cidr: '10/8'"),
        ({"network_policies": {"metrics_from": []}}, "network_policies.metrics_from: has no effect without enabled"),
        (policies(egress=[]), "network_policies.egress: is empty"),
    ],
)
def test_a_mistake_is_named_by_its_path(variables, start):
    with pytest.raises(InvalidError) as caught:
        layout(**variables)
    assert str(caught.value).startswith(start)


def test_a_service_without_settings_leaves_its_addresses_to_kubernetes():
    services = layout(allocator_security="none", ping_replicas=0)["services"]
    assert sorted(services) == ["allocator", "allocator_metrics", "controller_metrics"]
    assert services["allocator"]["spec"] == {"type": "ClusterIP"}
    assert services["allocator"]["ports"] == [
        {"name": "http", "port": 80, "protocol": "TCP", "targetPort": "allocation"}
    ]


def test_ports_clash_with_game_servers_only_on_the_nodes_network():
    assert layout(**pod(ports={"api": 7500}))["pods"]["allocator"]["ports"]["api"] == 7500


def test_a_grpc_port_that_is_the_rest_port_opens_no_second_one():
    assert "grpc" not in layout(**pod(ports={"grpc": 8443}))["pods"]["allocator"]["ports"]


def test_policies_leave_egress_alone_unless_asked_and_then_let_allocators_talk():
    assert {tuple(each["policyTypes"]) for each in layout(**policies())["network_policies"].values()} == {("Ingress",)}
    rule = {"ports": [{"port": 443}]}
    specs = layout(**policies(egress=[rule]))["network_policies"]
    assert specs["controller"]["egress"] == [rule]
    assert [each["ports"][0]["port"] for each in specs["allocator"]["egress"]] == [443, "peers"]


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        ("failed quota: cpu: must specify limits.cpu for: controller", "Set control_plane_resources"),
        (
            "memory max limit to request ratio per Container is 2",
            "Set control_plane_resources",
        ),
        ('violates PodSecurity "baseline:latest": host namespaces', "pod-security.kubernetes.io/enforce"),
        ("exceeded quota: memory, requested: limits.memory=2Gi", ""),
        ("admission webhook denied the request: a Pod needs an owner", ""),
    ],
)
def test_only_a_refusal_that_holds_for_the_real_pods_stops_a_run(refusal, advice):
    problem = admission_problem({"kind": "Deployment", "metadata": {"name": "a", "namespace": "b"}}, refusal)
    assert (advice in problem, bool(problem)) == (True, bool(advice))


@pytest.mark.parametrize("plural", ["networkpolicies", "servicemonitors", "prometheusrules", "configmaps"])
def test_the_rights_check_covers_the_optional_kinds(plural):
    def verbs(purpose):
        return {verb for verb, _, each in needed_rights(purpose) if each == plural}

    assert verbs("install") == {"get", "list", "create", "patch", "delete"}
    assert verbs("uninstall") == {"get", "list", "delete"}
