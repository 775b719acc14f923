import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.pull_pods import build_of, pull_pods
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.pulls import AT_ONCE, as_released, plan_pull
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from muster.sandbox.simulated.reports import node
from tests.support.fleets import fleet

NEW, START, LATE = "example.com/arena:2", 1000, 1120
PULLING = {"waiting": {"reason": "ContainerCreating"}}
PULLED = {"terminated": {"reason": "StartError", "exitCode": 128}}
FAILING = {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}
CORDONED = {"spec": {"unschedulable": True}}
DEAD = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}


def arena(image=NEW, **pod):
    metadata = {"namespace": "games", "uid": "1", "annotations": {"muster/pre-pull": "true"}}
    spec = {"template": {"spec": {"template": {"spec": pod}}}}
    return merged(fleet(image=image), {"metadata": metadata, "spec": spec})


def pod_on(name, state, *, of=None, **status):
    pod = pull_pods(of or arena(), name)[0]
    pod["metadata"]["creationTimestamp"] = timestamp(START)
    return pod | {"status": {"containerStatuses": [{"name": "pull-0", "state": state}] if state else [], **status}}


def plan(hosts, pods=(), *, now=START, stored=None, others=(), changes=None, of=None, refusal=""):
    nodes = {name: merged(node(name), (changes or {}).get(name, {})) for name in (*hosts, *others)}
    servers = [{"metadata": {}, "status": {"state": "Ready", "nodeName": name}} for name in hosts]
    return plan_pull(of or arena(), stored, servers, nodes, list(pods), now, refusal)


def test_the_pod_has_every_image_and_the_games_access_but_nothing_that_runs_or_listens():
    game = {"name": "game", "image": NEW, "args": ["-x"], "ports": [{"containerPort": 1, "hostPort": 1}]}
    game |= {"securityContext": {"runAsUser": 7}, "resources": {"limits": {"cpu": "2", "example.com/gpu": 1}}}
    copied = {
        "imagePullSecrets": [{"name": "registry"}],
        "serviceAccountName": "games",
        "tolerations": [{"key": "games", "operator": "Exists"}],
        "nodeSelector": {"pool": "games"},
        "priorityClassName": "games",
    }
    small, large = pull_pods(
        arena(
            containers=[game, game | {"name": "twin"}],
            initContainers=[{"name": "fetch", "image": "example.com/fetch:1", "imagePullPolicy": "Always"}],
            volumes=[{"name": "maps", "image": {"reference": "example.com/maps:1"}}],
            **copied,
        ),
        "a",
    )
    assert (copied | {"nodeName": "a", "automountServiceAccountToken": False}).items() <= small["spec"].items()
    assert not {"initContainers", "volumes"} & small["spec"].keys()
    maps, puller, fetch = small["spec"]["containers"]
    assert (maps["image"], fetch["image"], fetch["imagePullPolicy"]) == (
        "example.com/maps:1",
        "example.com/fetch:1",
        "Always",
    )
    assert puller.keys() == {"name", "image", "command", "securityContext", "resources"}
    assert puller["resources"]["requests"] == {"cpu": "0", "memory": "0"}
    assert large["spec"]["containers"][1]["resources"]["limits"] == {"cpu": "2"}


def test_the_pod_never_has_a_priority_for_which_a_kubelet_evicts_others():
    for pod in pull_pods(arena(priorityClassName="system-node-critical"), "a"):
        assert "priorityClassName" not in pod["spec"]


@pytest.mark.parametrize(
    ("state", "status", "pulled", "full"),
    [
        (PULLING, {}, [], []),
        (FAILING, {}, [], []),
        (None, {}, [], []),
        (PULLED, {"phase": "Failed"}, ["a"], []),
        ({"waiting": {"reason": "CreateContainerError"}}, {}, ["a"], []),
        (None, {"phase": "Failed", "reason": "OutOfpods"}, [], ["a"]),
        ({"terminated": {"reason": "ContainerStatusUnknown"}}, {"phase": "Failed"}, [], ["a"]),
    ],
)
def test_what_a_kubelet_reports(state, status, pulled, full):
    record = plan("ab", [pod_on("a", state, **status)]).record
    assert (record["pulled"], record["full"], record["done"]) == (pulled, full, False)


def test_few_pods_at_a_time_and_each_stays_until_its_outcome_is_stored():
    hosts = [f"n{number:02}" for number in range(50)]
    assert plan(hosts).start == hosts[:AT_ONCE]
    pods = [pod_on(name, PULLED if name == "n03" else PULLING) for name in hosts[:AT_ONCE]]
    seen = plan(hosts, pods)
    assert (seen.record["pulled"], seen.delete, seen.start) == (["n03"], [], [])
    stored = plan(hosts, pods, stored=seen.record)
    assert (stored.delete, stored.start) == ([pods[3]], [hosts[AT_ONCE]])


def test_another_image_starts_over():
    other = arena("example.com/arena:3")
    pods = [pod_on("a", PULLED, of=other)]
    pull = plan("a", pods, stored={"build": build_of(other), "pulled": ["a"], "full": [], "done": True})
    assert (pull.record["done"], pull.delete, pull.start) == (False, pods, ["a"])


@pytest.mark.parametrize(
    "change",
    [
        DEAD,
        {"spec": {"unschedulable": True}},
        {"spec": {"taints": [{"key": "muster/draining", "effect": "NoSchedule"}]}},
        {"metadata": {"labels": {"kubernetes.io/os": "windows"}}},
    ],
)
def test_a_node_that_can_get_no_new_server_is_not_waited_for(change):
    of = arena(nodeSelector={"kubernetes.io/os": "linux"})
    pods = [pod_on("a", PULLED, of=of), pod_on("b", PULLING, of=of)]
    assert not plan("ab", pods, of=of).record["done"]
    pull = plan("ab", pods, of=of, changes={"b": change})
    assert (pull.record["done"], pull.delete) == (True, pods[1:])


@pytest.mark.parametrize(
    ("states", "now", "done", "stall"),
    [
        ([FAILING], START, False, "ImagePullFailed"),
        ([FAILING], LATE, False, "ImagePullFailed"),
        ([FAILING, PULLING], START, False, None),
        ([FAILING, PULLED], START, False, None),
        ([FAILING, PULLED], LATE, True, None),
        ([PULLING, PULLED], LATE, True, None),
        ([PULLING], LATE, False, "ProgressDeadlineExceeded"),
        ([PULLING, PULLING, PULLED], LATE, False, "ProgressDeadlineExceeded"),
        ([FAILING, FAILING, PULLED], START, False, "ImagePullFailed"),
        ([FAILING] * 2 + [PULLED] * 18, LATE, True, None),
        ([FAILING] * 3 + [PULLED] * 17, LATE, False, "ImagePullFailed"),
    ],
)
def test_a_few_late_nodes_are_left_out_once_another_has_the_images(states, now, done, stall):
    hosts = [f"n{number:02}" for number in range(len(states))]
    pull = plan(hosts, map(pod_on, hosts, states), now=now)
    assert (pull.record["done"], pull.stall and pull.stall.reason) == (done, stall)
    if stall == "ImagePullFailed":
        assert f"node n00 cannot pull {NEW}: ImagePullBackOff: not found" in pull.stall.message
    if done:
        assert "left out: n00" in pull.progress


def test_another_node_proves_the_images_when_none_of_the_fleets_can():
    assert plan("a", others="xy").start == ["a"]
    assert plan("", others="xy").start == ["x"]
    assert plan("a", [pod_on("a", None, phase="Failed")], others="xy").start == ["x"]
    stuck = pod_on("a", PULLING)
    assert plan("a", [stuck], others="xy", now=LATE).start == ["x"]
    assert plan("a", [stuck, pod_on("x", PULLED)], others="xy", now=LATE).record["done"]


def test_with_no_node_to_pull_on_the_rollout_begins_unless_every_node_seems_down():
    assert plan("a", changes={"a": CORDONED}).record["done"]
    assert not plan("ab", changes={"a": DEAD, "b": DEAD}).record["done"]


def test_a_refused_pod_stalls_the_pull_only_while_none_is_under_way():
    assert plan("ab", refusal="violates PodSecurity").stall.reason == "ImagePullFailed"
    assert plan("ab", refusal="exceeded quota: pods").stall.reason == "PodRefused"
    assert plan("ab", [pod_on("a", PULLING)], refusal="exceeded quota: pods").stall is None


def test_the_build_that_was_current_is_kept_until_the_stored_record_says_done():
    def server_set(image, created, part=None):
        annotations = {"muster/rollout": part} if part else {}
        metadata = {"name": image, "creationTimestamp": timestamp(created), "annotations": annotations}
        return {"metadata": metadata, "spec": arena(image)["spec"]}

    sets = [server_set("returned-to", 1), server_set("abandoned", 2, "retiring")]
    assert as_released(arena(), sets) == arena("returned-to")
    for released in (
        arena() | {"status": {"prePull": {"build": build_of(arena()), "done": True}}},
        merged(arena(), {"metadata": {"annotations": None}}),
        arena("abandoned"),
    ):
        assert as_released(released, sets) == released
    assert as_released(arena(), []) == arena()


def test_a_pull_that_was_tried_is_never_done_without_a_node_that_has_the_images():
    failed = plan("a", [pod_on("a", FAILING)]).record
    cordoned = plan("a", stored=failed, changes={"a": CORDONED})
    assert (cordoned.record["done"], cordoned.stall.reason) == (False, "ImagePullFailed")

    full = plan("a", [pod_on("a", None, phase="Failed")])
    assert (full.record["done"], "turned away by a" in full.stall.message) == (False, True)
    assert plan("a", stored=plan("a", stored=full.record, now=LATE - 1).record).start == []
    assert plan("a", stored=plan("a", stored=full.record, now=LATE).record).start == ["a"]


def test_a_late_pod_that_fills_the_quota_does_not_hide_the_refusal():
    pods = [pod_on("a", PULLED), pod_on("b", PULLING)]
    assert plan("abc", pods, now=LATE, refusal="exceeded quota: pods").stall.reason == "PodRefused"


def test_a_malformed_node_affinity_stalls_the_pull():
    terms = {"nodeSelectorTerms": [{"matchExpressions": [{"values": ["x"]}]}]}
    pull = plan("a", of=arena(affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}))
    assert (pull.record["done"], "cannot be read" in pull.stall.message) == (False, True)
