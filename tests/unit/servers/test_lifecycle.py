import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.nodes import public_address
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SIDECAR_CONTAINER
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.changes import Ready
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.lifecycle import Action, next_step
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.health import no_pings_reason
from muster.kube.trim import pod_essentials
from tests.support.objects import patched, server, stored

DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
COUNTED = {"annotations": {"muster/allocations": "1", "muster/counted": "current"}}


def node(*addresses, **metadata):
    entries = [{"type": kind, "address": address} for kind, address in addresses or [("InternalIP", "10.0.0.1")]]
    return {"metadata": metadata, "status": {"addresses": entries}}


def pod(phase="Running", node_name="node-a", metadata=None, exit_code=None, **status):
    if exit_code is not None:
        status["containerStatuses"] = [{"name": "game", "state": {"terminated": {"exitCode": exit_code}}}]
    spec = {"nodeName": node_name, "restartPolicy": "Never"}
    return stored({"metadata": metadata or {}, "spec": spec, "status": {"phase": phase} | status})


def placed(state, **metadata):
    return server("a", state, address="10.0.0.1", metadata=metadata | (COUNTED if state == "Allocated" else {}))


MOVED = node(("InternalIP", "10.0.0.2"))


@pytest.mark.parametrize(
    ("subject", "its_pod", "its_node", "action", "state"),
    [
        (server("a", "PortAllocation"), None, None, Action.PREPARE, None),
        (server("a", "Creating"), None, None, Action.CREATE_POD, None),
        (server("a", "Creating"), pod("Pending", None), None, Action.UPDATE, "Starting"),
        (server("a", "Starting"), pod("Pending", None), None, None, None),
        (server("a", "Starting"), pod(), node(("Hostname", "x")), None, None),
        (server("a", "Starting"), pod(), node(), Action.UPDATE, "Scheduled"),
        (server("a", "RequestReady"), pod(), node(), Action.UPDATE, "Ready"),
        (server("a", "RequestReady"), pod(), None, None, None),
        (placed("Ready"), pod(), node(), None, None),
        (placed("Starting"), None, None, Action.END, "Unhealthy"),
        (placed("Allocated"), None, None, Action.END, "Unhealthy"),
        (placed("Allocated"), pod("Failed", reason="Evicted"), node(), Action.END, "Unhealthy"),
        (placed("Allocated"), pod("Succeeded"), node(), Action.END, "Shutdown"),
        (placed("Allocated"), pod(exit_code=0), node(), Action.END, "Shutdown"),
        (placed("Ready"), pod(exit_code=3), node(), Action.END, "Unhealthy"),
        (placed("Ready"), pod(metadata=DELETED), node(), Action.END, "Unhealthy"),
        (placed("Allocated"), pod(metadata=DELETED), node(), None, None),
        (placed("Scheduled"), pod(), MOVED, Action.UPDATE, None),
        (placed("Ready"), pod(), MOVED, Action.END, "Unhealthy"),
        (placed("Allocated"), pod(), MOVED, Action.UPDATE, None),
        (placed("Reserved"), pod(), MOVED, Action.UPDATE, None),
        (placed("Allocated"), pod(), MOVED | {"metadata": DELETED}, None, None),
        (placed("Allocated"), pod(), None, None, None),
        (placed("Unhealthy"), None, None, None, None),
        (placed("Error"), None, None, None, None),
        (placed("Shutdown"), pod(), node(), Action.DELETE, None),
        (placed("Shutdown", **DELETED), pod(), node(), Action.DELETE_POD, None),
        (placed("Shutdown", **DELETED), pod(metadata=DELETED), node(), None, None),
        (placed("Shutdown", **DELETED), None, None, Action.RELEASE, None),
    ],
)
def test_next_step(subject, its_pod, its_node, action, state):
    step = next_step(subject, its_pod, its_node)
    assert (step and step.action, step and dig(step.patch, "status", "state")) == (action, state)
    if step and step.patch:
        assert next_step(patched(subject, step.patch), its_pod, its_node) != step


def test_only_our_finalizers_are_released():
    deleted = placed("Shutdown", finalizers=["agones.dev", "example.com/own", "agones.dev/controller"], **DELETED)
    assert next_step(deleted, None, None).patch["metadata"]["finalizers"] == ["example.com/own"]


@pytest.mark.parametrize("state", ["Scheduled", "Ready"])
def test_a_late_pod_address_is_appended_and_unknown_fields_of_entries_survive(state):
    known = {"type": "InternalIP", "address": "10.0.0.1", "future": 1}
    subject = server("a", state, address="10.0.0.1", addresses=[known])
    step = next_step(subject, pod(podIPs=[{"ip": "10.1.0.1"}]), node())
    assert step.patch["status"]["addresses"] == [known, {"type": "PodIP", "address": "10.1.0.1"}]


def test_address_preference():
    entries = [
        ("InternalIP", "10.0.0.1"),
        ("InternalDNS", "inner"),
        ("ExternalIP", "192.0.2.1"),
        ("ExternalDNS", "outer"),
    ]
    assert [public_address(node(*entries[:n])) for n in range(1, 5)] == [address for _, address in entries]
    assert public_address(node(("ExternalIP", "pending"), ("InternalIP", "10.0.0.1"))) == "10.0.0.1"


ENDED = {"terminated": {"exitCode": 137, "finishedAt": timestamp(1000)}}


@pytest.mark.parametrize("state", ["Scheduled", "Ready", "Reserved", "Allocated"])
@pytest.mark.parametrize(
    ("sidecar", "now", "stays_down"),
    [
        ({"state": ENDED}, 1015, True),
        ({"state": {"waiting": {}}, "lastState": ENDED}, 1015, True),
        ({"state": {"waiting": {}}, "lastState": ENDED}, 1014, False),
        ({"state": {"running": {}}, "lastState": ENDED}, 9000, False),
        ({"state": {"waiting": {}}}, 9000, False),
        ({"name": "other", "state": ENDED}, 9000, False),
    ],
)
def test_a_sidecar_that_stays_down_ends_only_an_idle_server(state, sidecar, now, stays_down):
    its_pod = pod_essentials(pod(initContainerStatuses=[{"name": SIDECAR_CONTAINER} | sidecar]))
    step = next_step(placed(state), its_pod, node(), now)
    assert bool(step and step.action is Action.END) == (stays_down and state in ("Scheduled", "Ready"))


def test_only_a_silent_game_is_stopped_and_only_once():
    silent = placed("Unhealthy", annotations={"muster/reason": no_pings_reason(3, 5)})
    running = pod()
    stopping = patched(running, next_step(silent, pod_essentials(running), node()).patch)
    assert stopping["spec"]["activeDeadlineSeconds"] == 1
    for subject, its_pod in ((silent, stopping), (silent, pod("Failed")), (placed("Unhealthy"), running)):
        assert next_step(subject, pod_essentials(its_pod), node()) is None


@pytest.mark.parametrize("state", ["Ready", "Allocated"])
@pytest.mark.parametrize("labels", [{}, {"muster/address-changed": "true"}])
@pytest.mark.parametrize("blank", [{"metadata": {}, "status": {}}, node(("Hostname", "x"))])
def test_a_node_without_an_address_changes_nothing(state, labels, blank):
    assert next_step(placed(state, labels=labels), pod(), blank) is None


def test_an_idle_server_is_only_marked_while_its_nodes_move_is_doubted():
    idle = placed("Ready")
    marked = patched(idle, next_step(idle, pod(), MOVED, doubt_move=True).patch)
    assert (marked["status"]["state"], marked["metadata"]["labels"]) == ("Ready", {"muster/address-changed": "true"})
    assert next_step(marked, pod(), MOVED, doubt_move=True) is None
    assert next_step(marked, pod(), MOVED).action is Action.END
    assert next_step(marked, pod(), node()).patch["metadata"]["labels"] == {"muster/address-changed": None}


def test_a_server_turns_ready_only_once_its_pod_is_past_pending():
    starting = server("a", "Starting")
    scheduled = patched(starting, next_step(starting, pod("Pending"), node()).patch)
    asking = Ready().apply(scheduled)
    assert (scheduled["status"]["state"], asking["status"]["state"]) == ("Scheduled", "RequestReady")
    assert next_step(asking, pod("Pending"), node()) is None
    ready = patched(asking, next_step(asking, pod(), node()).patch)
    assert ready["status"]["state"] == "Ready"
    assert next_step(ready, pod(), node()) is None
    running = patched(scheduled, next_step(scheduled, pod(), node()).patch)
    assert Ready().apply(running)["status"]["state"] == "Ready"


@pytest.mark.parametrize(("policy", "state"), [({}, "Ready"), ({"restartPolicy": "Always"}, "RequestReady")])
def test_an_init_container_that_may_wait_for_a_match_is_not_held_back(policy, state):
    inits = {"template": {"spec": {"initContainers": [{"name": "setup"} | policy]}}}
    asking = merged(server("a", "RequestReady"), {"spec": inits})
    assert patched(asking, next_step(asking, pod("Pending"), node()).patch)["status"]["state"] == state
