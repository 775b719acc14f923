import random
from collections import Counter

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.defaults import with_defaults
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod import build_pod
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.sidecar_settings import Sidecar
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.ports import (
    PortPool,
    host_ports,
    status_ports,
)
from tests.support.fleets import server_spec
from tests.support.objects import server


def pool(**ranges):
    return PortPool(ranges or {"default": (7000, 7000), "voice": (9000, 9000)}, random.Random(0))


def pod_for(pod_spec=None, pod_metadata=None, **fields):
    spec = server_spec(**fields)
    spec["template"] = {"metadata": pod_metadata, "spec": spec["template"]["spec"] | (pod_spec or {})}
    return build_pod(server("a.b", spec=pool().assign(with_defaults(spec))), Sidecar("sidecar:1"))


@pytest.mark.parametrize(
    ("port", "on_pod", "in_status"),
    [
        ({"containerPort": 1}, [(7000, 1, "UDP")], [("p", 7000)]),
        ({"containerPort": 1, "range": "voice", "protocol": "TCP"}, [(9000, 1, "TCP")], [("p", 9000)]),
        ({"portPolicy": "Passthrough"}, [(7000, 7000, "UDP")], [("p", 7000)]),
        ({"portPolicy": "Static", "containerPort": 1, "hostPort": 2}, [(2, 1, "UDP")], [("p", 2)]),
        ({"portPolicy": "None", "containerPort": 1, "hostPort": 2}, [(None, 1, "UDP")], [("p", 1)]),
        (
            {"containerPort": 1, "protocol": "TCPUDP"},
            [(7000, 1, "TCP"), (7000, 1, "UDP")],
            [("p-tcp", 7000), ("p-udp", 7000)],
        ),
        (
            {"portPolicy": "None", "containerPort": 1, "protocol": "TCPUDP"},
            [(None, 1, "TCP"), (None, 1, "UDP")],
            [("p-tcp", 1), ("p-udp", 1)],
        ),
    ],
)
def test_port_policies(port, on_pod, in_status):
    ports = [port | {"name": "p"}]
    exposed = pod_for(ports=ports)["spec"]["containers"][0]["ports"]
    assert [(each.get("hostPort"), each["containerPort"], each["protocol"]) for each in exposed] == on_pod
    spec = pool().assign(with_defaults(server_spec(ports=ports)))
    assert [(each["name"], each["port"]) for each in status_ports(spec)] == in_status


def test_a_number_repeats_only_when_the_range_is_used_up_and_a_freed_one_rests():
    ports, servers = pool(default=(1, 5)), []
    ports.update(None, {"spec": {"ports": [{"portPolicy": "Static", "hostPort": 3}]}})
    for _ in range(9):
        servers.append({"spec": ports.assign(with_defaults(server_spec()))})
        ports.update(None, servers[-1])
    assert Counter(min(host_ports(each["spec"])) for each in servers) == {1: 2, 2: 2, 3: 1, 4: 2, 5: 2}
    ports.update(servers[1], None)
    ports.update(servers[0], None)
    assert host_ports(ports.assign(with_defaults(server_spec()))) == host_ports(servers[1]["spec"])


@pytest.mark.parametrize(
    ("ports", "words"), [([{"range": "nowhere"}], "no port range"), ([{}, {}], "fewer ports than this one server")]
)
def test_a_port_that_cannot_be_had_is_an_error(ports, words):
    with pytest.raises(InvalidError, match=words):
        pool().assign(with_defaults(server_spec(ports=ports)))


def test_overlapping_ranges_are_refused():
    with pytest.raises(InvalidError, match="overlaps"):
        pool(default=(1, 10), voice=(10, 20))


def test_packed_appends_its_affinity_and_distributed_adds_none():
    own = {"weight": 5, "podAffinityTerm": {"topologyKey": "zone"}}
    affinity = {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [own]}, "nodeAffinity": {}}
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"agones.dev/role": "gameserver"}},
    }
    assert pod_for({"affinity": affinity})["spec"]["affinity"] == affinity | {
        "podAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [own, {"weight": 100, "podAffinityTerm": term}]
        }
    }
    assert pod_for({"affinity": affinity}, scheduling="Distributed")["spec"]["affinity"] == affinity
    assert "affinity" not in pod_for(scheduling="Distributed")["spec"]


def test_the_pod_has_the_sidecar_first_and_probes_the_game_alone():
    containers = [{"name": "game", "env": [{"name": "AGONES_SDK_HTTP_PORT", "value": "1"}]}, {"name": "logs"}]
    spec = pod_for({"containers": containers, "initContainers": [{"name": "fetch"}]}, container="game")["spec"]
    sidecar, fetch = spec["initContainers"]
    game, logs = spec["containers"]
    assert (sidecar["name"], sidecar["restartPolicy"]) == ("agones-gameserver-sidecar", "Always")
    assert (spec["hostname"], spec["restartPolicy"], spec["serviceAccountName"]) == ("a-b", "Never", "agones-sdk")
    for container in (game, logs, fetch):
        assert [each["value"] for each in container["env"]] == ["9357", "9358"]
        assert ("livenessProbe" in container) == (container is game)


def test_the_templates_own_choices_win():
    game = {"name": "game", "livenessProbe": {"tcpSocket": {"port": 1}}}
    spec = pod_for({"containers": [game], "serviceAccountName": "own", "restartPolicy": "OnFailure"})["spec"]
    assert (spec["serviceAccountName"], spec["restartPolicy"], "volumes" in spec) == ("own", "OnFailure", False)
    assert spec["containers"][0]["livenessProbe"] == game["livenessProbe"]
    assert "livenessProbe" not in pod_for(health={"disabled": True})["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("safe", "own", "expected"),
    [
        ("Never", None, ("false", "false")),
        ("OnUpgrade", None, ("false", "true")),
        ("Always", None, ("true", "true")),
        ("Never", "true", ("true", "true")),
        ("Always", "false", ("false", "true")),
    ],
)
def test_eviction_marks(safe, own, expected):
    key = "cluster-autoscaler.kubernetes.io/safe-to-evict"
    metadata = pod_for(pod_metadata=own and {"annotations": {key: own}}, eviction={"safe": safe})["metadata"]
    assert (metadata["annotations"][key], metadata["labels"]["agones.dev/safe-to-evict"]) == expected


@pytest.mark.parametrize("given", [{}, {"automountServiceAccountToken": True}, {"serviceAccountName": "agones-sdk"}])
def test_only_the_sidecar_gets_the_token(given):
    spec = pod_for(given | {"initContainers": [{"name": "proxy", "restartPolicy": "Always"}]})["spec"]
    sidecar, *others = spec["initContainers"] + spec["containers"]
    assert spec["automountServiceAccountToken"] is False
    assert [mount["name"] for mount in sidecar["volumeMounts"]] == [volume["name"] for volume in spec["volumes"]]
    assert not any("volumeMounts" in each for each in others)


def test_no_other_container_may_mount_the_token():
    with pytest.raises(InvalidError, match="the sidecar's alone"):
        pod_for({"containers": [{"name": "game", "volumeMounts": [{"name": "muster-sidecar-token"}]}]})
