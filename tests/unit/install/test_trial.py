import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.install import trial
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from tests.support.install.services import LABELS, allocator_objects


def test_another_port_or_network_is_another_route():
    assert (
        len(
            {
                trial.route_of(each)
                for each in (
                    allocator_objects(),
                    allocator_objects(),
                    allocator_objects(8081),
                    allocator_objects(hostNetwork=True),
                )
            }
        )
        == 3
    )
    assert trial.route_of(allocator_objects()[:2]) is None


def test_the_stand_in_runs_where_the_allocator_will_and_needs_nothing_installed():
    pod = trial.stand_in(allocator_objects(8081, nodeSelector={"pool": "system"})[0], seconds=60)
    spec = pod["spec"]
    assert spec["containers"][0]["args"][:2] == ["ping", "--http-port=8081"]
    assert spec["nodeSelector"] == {"pool": "system"}
    assert [each["name"] for each in (*spec["volumes"], *spec["containers"][0]["volumeMounts"])] == ["tmp", "tmp"]
    assert not {"serviceAccountName", "priorityClassName"} & set(spec)
    # It has the allocator's labels, so only its gate keeps callers away.
    assert LABELS.items() < pod["metadata"]["labels"].items()
    assert spec["readinessGates"]

    service, policy = trial.way_to_stand_in(allocator_objects(), trial.route_of(allocator_objects()))
    assert service["spec"]["publishNotReadyAddresses"]
    assert service["spec"]["selector"] == policy["spec"]["podSelector"]["matchLabels"] != LABELS
    assert service["spec"]["selector"].items() < pod["metadata"]["labels"].items()


def test_on_a_nodes_network_the_stand_in_takes_only_the_port_in_question():
    running = allocator_objects(8444, hostNetwork=True)[0]
    (container,) = trial.stand_in(running, seconds=60)["spec"]["containers"]
    assert 8080 not in [each["containerPort"] for each in container["ports"]]
    held = [
        trial.holds_port(running, trial.route_of(allocator_objects(port, hostNetwork=True))) for port in (8444, 8081)
    ]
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
