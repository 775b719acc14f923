import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.install import trial
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp

LABELS = {"app.kubernetes.io/name": "muster-allocator"}


def objects(port=8444, **pod):
    def obj(kind, name, **spec):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "system"}, "spec": spec}

    container = {
        "args": ["allocator", "--address=::", "--health-port=8080", f"--api-port={port}"],
        "ports": [{"name": "http", "containerPort": 8080}, {"name": "api", "containerPort": port}],
        "volumeMounts": [{"name": "tmp"}, {"name": "tls"}],
    }
    volumes = [{"name": "tmp", "emptyDir": {}}, {"name": "tls", "secret": {}}]
    spec = {"containers": [container], "volumes": volumes, "serviceAccountName": "a", "priorityClassName": "b"} | pod
    return [
        obj("Deployment", "muster-allocator", template={"metadata": {"labels": LABELS}, "spec": spec}),
        obj("Service", "api", selector=LABELS, ports=[{"port": 443, "targetPort": "api"}]),
        obj("APIService", "v1", service={"name": "api", "port": 443}),
        obj("NetworkPolicy", "allocator", podSelector={"matchLabels": LABELS}, ingress=[{}]),
        obj("NetworkPolicy", "other", podSelector={"matchLabels": {"other": "pods"}}),
    ]


def test_another_port_or_network_is_another_route():
    assert len({trial.route_of(each) for each in (objects(), objects(), objects(8081), objects(hostNetwork=True))}) == 3
    assert trial.route_of(objects()[:2]) is None


def test_the_stand_in_runs_where_the_allocator_will_and_needs_nothing_installed():
    pod = trial.stand_in(objects(8081, nodeSelector={"pool": "system"})[0], seconds=60)
    spec = pod["spec"]
    assert spec["containers"][0]["args"][:2] == ["ping", "--http-port=8081"]
    assert spec["nodeSelector"] == {"pool": "system"}
    assert [each["name"] for each in (*spec["volumes"], *spec["containers"][0]["volumeMounts"])] == ["tmp", "tmp"]
    assert not {"serviceAccountName", "priorityClassName"} & set(spec)
    # It has the allocator's labels, so only its gate keeps callers away.
    assert LABELS.items() < pod["metadata"]["labels"].items()
    assert spec["readinessGates"]

    service, policy = trial.way_to_stand_in(objects(), trial.route_of(objects()))
    assert service["spec"]["publishNotReadyAddresses"]
    assert service["spec"]["selector"] == policy["spec"]["podSelector"]["matchLabels"] != LABELS
    assert service["spec"]["selector"].items() < pod["metadata"]["labels"].items()


def test_on_a_nodes_network_the_stand_in_takes_only_the_port_in_question():
    running = objects(8444, hostNetwork=True)[0]
    (container,) = trial.stand_in(running, seconds=60)["spec"]["containers"]
    assert 8080 not in [each["containerPort"] for each in container["ports"]]
    held = [trial.holds_port(running, trial.route_of(objects(port, hostNetwork=True))) for port in (8444, 8081)]
    assert held == [True, False]


@pytest.mark.parametrize(
    ("name", "words", "answered"),
    [
        ("trial.muster.invalid", "http: server gave HTTP response to HTTPS client", True),
        ("trial.muster.invalid", "tls: failed to verify certificate: x509: unknown authority", True),
        ("trial.muster.invalid", "context deadline exceeded", False),
        ("trial.muster.invalid", "net/http: TLS handshake timeout", False),
        ("other.example.com", "x509: unknown authority", False),
    ],
)
def test_only_an_answer_to_our_webhook_shows_an_open_port(name, words, answered):
    assert trial.was_answered(f'failed calling webhook "{name}": failed to call webhook: {words}') == answered


@pytest.mark.parametrize(("status", "age", "dead"), [("False", 601, True), ("False", 30, False), ("True", 601, False)])
def test_a_hiccup_is_not_a_dead_api(status, age, dead):
    condition = {"type": "Available", "status": status, "lastTransitionTime": timestamp(1000 - age)}
    assert trial.is_dead({"status": {"conditions": [condition]}}, 1000) == dead
