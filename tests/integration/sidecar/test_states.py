"""State calls, reservations and health, against a real API server."""

import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from tests.support.clusters.relay import HANG_UP, at_write
from tests.support.waiting import eventually


def test_each_state_is_stored_by_the_time_that_it_is_answered(sidecar, server, allocate):
    sidecar.label("map", "dust")
    for path, state in [("/ready", "Ready"), ("/reserve", "Reserved"), ("/allocate", "Allocated"), ("/ready", "Ready")]:
        sidecar.ok("POST", path)
        assert server.state() == state
        assert server.label("map") == "dust"

    eventually(lambda: allocate() == 200)
    eventually(lambda: sidecar.state() == "Allocated")
    sidecar.ok("POST", "/ready")
    assert server.state() == "Ready", "a Ready after the game could see its allocation means reuse"

    sidecar.ok("POST", "/shutdown")
    sidecar.ok("POST", "/ready")
    status, reply = sidecar.call("POST", "/allocate")
    assert (status, reply["message"]) == (500, "a server that is Shutdown cannot become Allocated")
    assert server.state() == "Shutdown"


def test_a_repeated_ready_does_not_undo_an_allocation_that_the_sidecar_has_not_seen(start_sidecar, server, allocate):
    sidecar = start_sidecar(server, intercept=lambda call: call.forward())
    sidecar.ok("POST", "/ready")
    eventually(lambda: allocate() == 200)
    assert sidecar.state() == "Ready"

    sidecar.label("then", "ready")
    sidecar.ok("POST", "/ready")
    eventually(lambda: server.label("then"))
    assert sidecar.stop() == 0
    assert server.state() == "Allocated"
    assert allocate() == 429


@pytest.mark.parametrize("path", ["/ready", "/reserve"])
def test_an_allocation_that_overtakes_the_write_stands(start_sidecar, server, path):
    def overtake(call):
        server.allocate_directly()
        return call.forward()

    sidecar = start_sidecar(server, intercept=at_write(GAMESERVERS, overtake))
    sidecar.ok("POST", path, {"seconds": 1})
    assert sidecar.stop() == 0
    assert server.state() == "Allocated"


def test_a_ready_whose_reply_is_lost_is_not_repeated_over_the_next_allocation(start_sidecar, server):
    def store_allocate_and_hang_up(call):
        assert call.forward()[0] == 200
        server.allocate_directly()
        return HANG_UP

    sidecar = start_sidecar(server, intercept=at_write(GAMESERVERS, store_allocate_and_hang_up))
    sidecar.ok("POST", "/ready")
    assert sidecar.stop() == 0
    assert server.state() == "Allocated"


def test_a_reservation_ends_after_a_restart(sidecar, server):
    """tests/unit/sidecar/test_timing.py checks when it ends."""
    sidecar.ok("POST", "/reserve", {"seconds": "8"})
    sidecar.process.kill()
    sidecar.process.wait()
    assert changes.reserved_until(server.get())
    sidecar.start()
    eventually(lambda: server.state() == "Ready")
    assert "reservedUntil" not in server.get()["status"]


def test_a_reservation_that_runs_out_does_not_undo_an_allocation(start_sidecar, server):
    def overtake_the_expiry(call):
        assert server.state() == "Reserved"
        server.allocate_directly()
        return call.forward()

    sidecar = start_sidecar(server, intercept=at_write(GAMESERVERS, overtake_the_expiry, number=2))
    assert sidecar.ok("POST", "/reserve", {"seconds": 1}) == {}
    # With no watch, only the expiry's own conflict can teach the sidecar this.
    eventually(lambda: sidecar.state() == "Allocated")
    assert sidecar.stop() == 0
    assert server.state() == "Allocated"


def test_health_is_checked_from_the_first_probe(make_server, start_sidecar):
    server = make_server(health={"periodSeconds": 1, "failureThreshold": 5})
    sidecar = start_sidecar(server)
    sidecar.ok("POST", "/ready")

    def probe(path="/gshealthz"):
        return sidecar.call("GET", path, port=sidecar.health_port)[0]

    # These pings span more than the five periods of silence that would fail the server.
    for _ in range(65):
        sidecar.ok("POST", "/health", {})
        assert probe() == 200
        time.sleep(0.1)
    assert server.state() == "Ready"

    eventually(lambda: server.state() == "Unhealthy")
    assert "no health ping" in server.get()["metadata"]["annotations"][names.REASON_ANNOTATION]
    assert (probe(), probe("/healthz")) == (500, 200)
    sidecar.ok("POST", "/ready")
    sidecar.ok("POST", "/shutdown")
    assert server.state() == "Unhealthy"


def test_a_refused_expiry_does_not_stop_the_sidecar(start_sidecar, server):
    refuse_the_second = at_write(GAMESERVERS, lambda _call: (422, b'{"message": "not now"}'), number=2)
    sidecar = start_sidecar(server, intercept=refuse_the_second)
    sidecar.ok("POST", "/reserve", {"seconds": 1})
    eventually(lambda: "not now" in sidecar.log.read_text())
    sidecar.ok("POST", "/allocate")
    assert (sidecar.stop(), server.state()) == (0, "Allocated")
