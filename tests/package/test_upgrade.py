"""Every release can be upgraded to the working tree while its matches run.

Add each new release's commit to released-commits.txt.
"""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import ANY

import psutil
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVERS,
    NODES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from tests.support.autoscalers import autoscaler, buffer
from tests.support.clusters.api import Api
from tests.support.clusters.rights import sidecar_kubeconfig
from tests.support.clusters.sandbox import Sandbox
from tests.support.fleets import fleet, servers_of, wait_ready
from tests.support.games.sidecar import running_sidecar
from tests.support.servers import allocate, set_state, wait_state
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
RELEASED_COMMITS = Path(__file__).with_name("released-commits.txt").read_text().split()
NAMESPACE = "default"
BUFFER = 3
ONE_ROOM = {"rooms": {"action": "Increment", "amount": 1}}


@pytest.fixture(params=RELEASED_COMMITS, ids=lambda commit: commit[:7])
def old(request, install, tmp_path):
    """A user of the release, with the library versions that it was released with."""
    commit, source = request.param, tmp_path / "release"
    archive = subprocess.run(["git", "archive", "--prefix=release/", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"The released commit {commit} is not in this clone. This test needs the full history: "
            f"run `git fetch --unshallow`. git said: {archive.stderr.decode()}",
            pytrace=False,
        )
    subprocess.run(["tar", "-x"], cwd=tmp_path, input=archive.stdout, check=True)
    return install(f"muster-agones[sandbox] @ {source.as_uri()}", name="old", lock=source / "dev-requirements.lock")


@pytest.fixture
def new(install, wheel):
    return install(f"muster-agones[sandbox] @ {wheel}", name="new")


@pytest.fixture
def old_sandbox(old):
    try:
        old.run("muster", "sandbox", "up", "--node-count=2")
        yield Sandbox(old.folder / "sandbox")
    finally:
        old.run("muster", "sandbox", "down")


@pytest.fixture
def start_old_sidecar(old, old_sandbox, tmp_path):
    """Runs the release's sidecar for a server, with the token that its Pod would have."""

    def start(name):
        kubeconfig = sidecar_kubeconfig(Api(old_sandbox.kubeconfig), old_sandbox, NAMESPACE, tmp_path, name)
        flags = (f"--kubeconfig={kubeconfig}", f"--gameserver-name={name}", f"--pod-namespace={NAMESPACE}")
        return stack.enter_context(running_sidecar(tmp_path, *flags, command=[old.venv / "bin/muster", "sidecar"]))

    with ExitStack() as stack:
        yield start


def run_module(user, sandbox, module, **options):
    arguments = json.dumps(options | {"kubeconfig": str(sandbox.kubeconfig), "namespace": NAMESPACE})
    output = user.run("ansible", "localhost", "-m", f"muster.agones.{module}", "-a", arguments)
    return json.loads(output.partition(" => ")[2])


def send_requests(user, sandbox):
    """Sends the same four requests each time, and returns the server that each request id was given."""
    [url] = sandbox.allocator_urls
    given = {name: allocate(url, NAMESPACE, requestId=name, counters=ONE_ROOM) for name in ("first", "second")}
    shared = [{"matchLabels": {"agones.dev/fleet": "arena"}, "gameServerState": "ALLOCATED"}]
    given["joins"] = allocate(url, NAMESPACE, requestId="joins", counters=ONE_ROOM, gameServerSelectors=shared)
    direct = run_module(user, sandbox, "allocation", fleet="arena", request_id="direct", counters=ONE_ROOM)
    return given | {"direct": direct["gameserver"]["name"]}


def drain(user, sandbox, node, **options):
    return run_module(user, sandbox, "node_drain", name=node, wait=False, min_ready=0, **options)


def end_match(api, name):
    set_state(api, NAMESPACE, name, "Shutdown")
    wait_state(api, NAMESPACE, name, None)


def wait_for_fleet(api, *, matches, total, rooms):
    """Waits until the autoscaler has refilled the buffer and the Fleet's status shows exactly these counts."""

    def settled():
        stored = api.get(FLEETS, NAMESPACE, "arena")
        status = stored["status"]
        assert (stored["spec"]["replicas"], status["allocatedReplicas"]) == (matches + BUFFER, matches)
        assert (status["totalAllocations"], status["counters"]["rooms"]["count"]) == (total, rooms)
        return True

    eventually(settled, 60)
    wait_ready(api, NAMESPACE, "arena", BUFFER)


def stored_objects(api, matches, node):
    """These include their resourceVersion, so any write to one of them shows."""
    objects = [api.get(resource, NAMESPACE, name) for name in matches for resource in (GAMESERVERS, PODS)]
    return [*objects, api.get(NODES, None, node)]


def protected_from_karpenter(obj):
    """What an upgrade makes of a stored object. Its one write is to a match's Pod."""
    if obj["kind"] != "Pod":
        return obj
    added = {"karpenter.sh/do-not-disrupt": "true", "muster/do-not-disrupt-mirrored": "true"}
    written = {"annotations": obj["metadata"]["annotations"] | added, "resourceVersion": ANY, "managedFields": ANY}
    return obj | {"metadata": obj["metadata"] | written}


def run_on(python, user, sandbox, *flags):
    variables = ("-e", f"@{sandbox.role_variables}", "-e", f"control_plane_host_python={python}")
    user.run("ansible-playbook", "muster.agones.upgrade", *variables, *flags)
    assert service_pythons(sandbox) == {python}


def service_pythons(sandbox):
    return {psutil.Process(sandbox.services.pid(name)).cmdline()[0] for name in sandbox.services.names()}


@pytest.mark.timeout(600)
def test_an_upgrade_keeps_matches_request_ids_totals_and_drains(old, new, old_sandbox, start_old_sidecar):
    sandbox, api, [url] = old_sandbox, Api(old_sandbox.kubeconfig), old_sandbox.allocator_urls
    arena = fleet(replicas=BUFFER, counters={"rooms": {"capacity": 10}}, health={"disabled": True})
    api.create(FLEETS, NAMESPACE, arena)
    api.create(FLEET_AUTOSCALERS, NAMESPACE, autoscaler(buffer(BUFFER)))
    wait_ready(api, NAMESPACE, "arena", BUFFER)
    # From here on, only the Fleet's stored total remembers this match.
    end_match(api, allocate(url, NAMESPACE))
    wait_for_fleet(api, matches=0, total=1, rooms=0)
    given = send_requests(old, sandbox)
    matches = sorted(set(given.values()))
    wait_for_fleet(api, matches=3, total=4, rooms=4)
    node = node_of(api.get(GAMESERVERS, NAMESPACE, given["first"]))
    deadline = drain(old, sandbox, node)["deadline"]
    wait_for_fleet(api, matches=3, total=4, rooms=4)
    # The first step shut the node's idle servers down, and this one finds them gone.
    assert given["first"] in [server["name"] for server in drain(old, sandbox, node)["spared"]]
    sidecar = start_old_sidecar(given["first"])
    before = stored_objects(api, matches, node)
    assert service_pythons(sandbox) == {f"{old.venv}/bin/python"}

    run_on(f"{new.venv}/bin/python", new, sandbox)
    assert new.run("muster", "sandbox", "status").split()[:2] == ["state", "ready"]

    assert send_requests(new, sandbox) == given
    resumed = drain(new, sandbox, node)
    assert (resumed["changed"], resumed["deadline"]) == (False, deadline)
    later = allocate(url, NAMESPACE, requestId="later", counters=ONE_ROOM)
    assert node_of(api.get(GAMESERVERS, NAMESPACE, later)) != node
    # Only the new controller can bring the Fleet to these counts, so by now it has seen every match.
    wait_for_fleet(api, matches=4, total=5, rooms=5)
    assert sorted(map(name_of, servers_of(api, NAMESPACE, "arena", "Allocated"))) == sorted([*matches, later])
    eventually(lambda: stored_objects(api, matches, node) == list(map(protected_from_karpenter, before)))

    # The release's sidecar has run throughout, and the new rights and policies admit its writes.
    sidecar.label("map", "dust")
    sidecar.ok("PATCH", "/v1beta1/counters/rooms", {"countDiff": 1})
    wait_for_fleet(api, matches=4, total=5, rooms=6)
    assert labels_of(api.get(GAMESERVERS, NAMESPACE, given["first"]))["agones.dev/sdk-map"] == "dust"
    sidecar.ok("POST", "/shutdown", {})
    wait_state(api, NAMESPACE, given["first"], None)
    for name in set(matches) - {given["first"]}:
        end_match(api, name)
    wait_for_fleet(api, matches=1, total=5, rooms=1)
    assert drain(new, sandbox, node, state="open")["changed"]
    assert not api.get(NODES, None, node)["spec"].keys() & {"taints", "unschedulable"}

    # The way back, with TLS so that the release is given the role's usual flags.
    run_on(f"{old.venv}/bin/python", new, sandbox, "-e", "control_plane_allocator_security=mtls")
    run_module(new, sandbox, "allocation", fleet="arena", via="api", counters=ONE_ROOM)
    wait_for_fleet(api, matches=2, total=6, rooms=2)

    new.run("muster", "sandbox", "down")
    assert not sandbox.path.exists()
