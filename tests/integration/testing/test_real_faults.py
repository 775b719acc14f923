"""Faults of real games, and those that put relays into a sandbox for good. So this file has a sandbox of its own."""

import subprocess
import sys
from contextlib import ExitStack

import grpc
import psutil
import pytest
import urllib3

from muster.allocator.proto.allocation_pb2 import AllocationRequest, GameServerSelector
from muster.sandbox.sites import site_in
from muster.sandbox.state import Folder
from muster.testing import Cluster
from muster.testing.failure_report import sections
from muster.testing.visit import Visit
from tests.support.clusters.sandbox import SANDBOX, own_sandbox
from tests.support.games.example_game import say
from tests.support.manual import ROOT
from tests.support.servers import allocate
from tests.support.waiting import eventually


def games_of(sandbox):
    return [each for each in psutil.Process(sandbox.cluster.pid("nodes")).children() if "sidecar" not in each.cmdline()]


def real_games_freeze_and_crash(cluster, sandbox, visit):
    match = cluster.allocate("arena")
    with cluster.faults.kill_node():
        eventually(lambda: {each.status() for each in games_of(sandbox)} == {psutil.STATUS_STOPPED})
    assert match.name in say(match.raw, "HELLO")
    cluster.faults.crash_game(match)
    cluster.wait_until_gone(match)
    assert f"{match.name}_game.log" in dict(sections(visit))[f"Muster: namespace {cluster.namespace}"]
    cluster.wait_for_fleet("arena", ready=3, allocated=0)


def replies_are_lost_after_the_write(cluster):
    with cluster.faults.lose_replies() as fault:
        with pytest.raises(urllib3.exceptions.ProtocolError):
            allocate(cluster.allocator_url, cluster.namespace, requestId="once")
        (taken,) = cluster.servers(state="Allocated")
        assert allocate(cluster.allocator_url, cluster.namespace, requestId="once") == taken.name
    assert fault.heal().count == 1

    request = AllocationRequest(namespace=cluster.namespace, gameServerSelectors=[GameServerSelector()])
    address = cluster.allocator_url.removeprefix("http://")
    with cluster.faults.lose_replies(), grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        with pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary("/allocation.AllocationService/Allocate")(request.SerializeToString(), timeout=60)
        assert caught.value.code() == grpc.StatusCode.UNAVAILABLE
    assert len(cluster.servers(state="Allocated")) == 2


def a_slow_api_delays_work_and_ends_no_match(cluster):
    with cluster.faults.slow_api(0.5) as fault:
        allocate(cluster.allocator_url, cluster.namespace)
    assert fault.heal().count > 0
    assert len(cluster.servers(state="Allocated")) == 3


@pytest.mark.second_sandbox
@pytest.mark.timeout(600)
def test_faults_on_process_nodes(monkeypatch):
    monkeypatch.chdir(ROOT)
    with own_sandbox("--nodes=process", "--node-count=1") as sandbox, ExitStack() as undo:
        visit = Visit(site_in(Folder(sandbox.path)), undo)
        cluster = Cluster(visit, visit.new_namespace())
        cluster.apply("examples/process-fleet.yml")
        real_games_freeze_and_crash(cluster, sandbox, visit)
        replies_are_lost_after_the_write(cluster)
        a_slow_api_delays_work_and_ends_no_match(cluster)

        idle = subprocess.run([*SANDBOX, "fault", "reply-lost", "--seconds=0"], env=cluster.environment, check=False)
        assert idle.returncode == 3

        # The role can still run, and the allocator keeps its address.
        install = ["playbook", "muster.agones.install", f"--extra-vars=@{sandbox.role_variables}"]
        subprocess.run(
            [sys.executable, "-m", "ansible", *install], env=sandbox.environment(), stdin=subprocess.DEVNULL, check=True
        )
        cluster.game(cluster.servers()[0]).ready()
        assert eventually(lambda: allocate(cluster.allocator_url, cluster.namespace))
