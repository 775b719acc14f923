"""The recorder against the real API server, with a watch that ends early, expires or hangs."""

import threading
import time
from itertools import islice

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ready_patch
from muster.loadtest.recording.cluster import FleetReader
from muster.loadtest.recording.recorder import Recorder
from tests.support.clusters.nodes import fleet_on, private_nodes
from tests.support.servers import change, sdk_allocate
from tests.support.waiting import eventually


def record(reader_type, sandbox, namespace):
    reader = reader_type("arena", namespace, kubeconfig=str(sandbox.kubeconfig))
    recorder = Recorder(reader)
    recorder.start()
    return reader, recorder


def play_match(api, namespace, server):
    sdk_allocate(api, namespace, name_of(server))
    change(api, namespace, name_of(server), ready_patch)


def test_slow_watch_that_ends_after_every_event_misses_nothing(api, sandbox, namespace, make_fleet):
    class Interrupted(FleetReader):
        def changes(self, version):
            time.sleep(0.1)
            return islice(super().changes(version), 1)

    [server] = make_fleet(replicas=1)
    _, recorder = record(Interrupted, sandbox, namespace)
    play_match(api, namespace, server)
    play_match(api, namespace, server)
    played = time.monotonic()
    [window], gaps = recorder.finish()

    assert [seen.state for seen in window.histories[0].sightings] == ["Ready", "Allocated"] * 2 + ["Ready"]
    assert (gaps, window.closed >= played) == ([], True)


def test_expired_watch_is_a_gap_and_recording_goes_on(api, sandbox, namespace, make_fleet):
    class Expiring(FleetReader):
        watches = 0

        def changes(self, version):
            self.watches += 1
            # Version 1 is older than anything that the API server remembers.
            return super().changes(1 if self.watches == 1 else version)

    [server] = make_fleet(replicas=1)
    reader, recorder = record(Expiring, sandbox, namespace)
    eventually(lambda: reader.watches > 1)
    play_match(api, namespace, server)
    [_, window], [gap] = recorder.finish()

    assert "the watch expired" in gap
    assert [seen.state for seen in window.histories[0].sightings] == ["Ready", "Allocated", "Ready"]


def test_watch_that_hangs_vouches_for_nothing_after_it(api, sandbox, namespace, make_fleet):
    finished = threading.Event()

    class Hanging(FleetReader):
        def changes(self, version):
            finished.wait(60)
            return iter(())

    [server] = make_fleet(replicas=1)
    _, recorder = record(Hanging, sandbox, namespace)
    play_match(api, namespace, server)
    played = time.monotonic()
    [window], [gap] = recorder.finish(patience=0.2)
    finished.set()

    assert "did not catch up" in gap
    assert window.closed < played


def test_a_node_that_fails_and_recovers_during_the_run_excuses_its_servers(api, sandbox, namespace):
    class Observed(FleetReader):
        node_events = ()

        def node_changes(self):
            for kind, node in super().node_changes():
                yield kind, node
                self.node_events += ((name_of(node), bool(node["spec"].get("unschedulable"))),)

    with private_nodes(api, namespace, 2) as nodes:
        fleet_on(api, namespace, nodes, [1, 1])
        reader, recorder = record(Observed, sandbox, namespace)
        eventually(lambda: (nodes[0], False) in reader.node_events)
        for is_cordoned in (True, False):
            api.patch(NODES, None, nodes[0], {"spec": {"unschedulable": is_cordoned}})
        eventually(lambda: (nodes[0], True) in reader.node_events)
        recorder.finish()
    assert recorder.unfit_nodes == {nodes[0]}
