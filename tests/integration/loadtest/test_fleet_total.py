"""Reading a Fleet's total, which lags behind its servers."""

import time

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from muster.controller.fleets import _SECONDS_BETWEEN_STATUS_WRITES
from muster.loadtest.recording.cluster import FleetReader
from muster.loadtest.recording.evidence import FleetTotal
from muster.loadtest.recording.fleet_total import TotalReader
from tests.support.servers import sdk_allocate
from tests.support.waiting import eventually


def total_of(fleet):
    return dig(fleet, "status", "allocations")


def test_a_total_that_rises_past_the_expected_one_is_seen(api, sandbox, namespace, make_fleet):
    class Overtaken(FleetReader):
        def require_fleet(self):
            moments.append(time.monotonic())
            if total_of(fleet := super().require_fleet()) == 1:
                sdk_allocate(api, *key_of(unexpected))
                eventually(lambda: total_of(api.get(FLEETS, namespace, "arena")) == 2)
                moments.append(time.monotonic())
            return fleet

    moments = []
    expected, unexpected = make_fleet()
    total = TotalReader(Overtaken("arena", namespace, kubeconfig=str(sandbox.kubeconfig)), patience=120)
    total.start(servers=list, is_busy=lambda: False)
    sdk_allocate(api, *key_of(expected))
    assert total.finish(1) == FleetTotal(0, 2)
    assert moments[-1] - moments[-2] > _SECONDS_BETWEEN_STATUS_WRITES
