"""Run inside a sandbox with real nodes, two plain-text allocators and a ping service. It plays a match from each way
to allocate, and prints the addresses that answered."""

import json
import os
import socket

import urllib3

from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATIONS,
    FLEETS,
    GAMESERVERS,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from muster.sandbox.kubelet.nodes import MUSTER_IMAGE
from tests.support.clusters.api import Api
from tests.support.fleets import wait_ready
from tests.support.games.example_game import ROOT, arena_fleet, game_of
from tests.support.games.players import exchange
from tests.support.servers import allocate
from tests.support.waiting import eventually


def tell(address, port, text):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as player:
        player.settimeout(2)
        player.connect((address, port))
        return exchange(player, text)


def wait_for_greeting(address, port, greeting):
    """The sidecar's watch may show a change a moment after the allocator's reply."""
    eventually(lambda: tell(address, port, "HELLO") == greeting)


def main():
    api, fleet = Api(os.environ["KUBECONFIG"]), arena_fleet(3)
    game_of(fleet["spec"]["template"]["spec"]).update(
        image=MUSTER_IMAGE,
        command=["python3", "-c", (ROOT / "examples/arena.py").read_text()],
        args=["--address=::", "--port=7654"],
    )
    api.create(FLEETS, "default", fleet)
    wait_ready(api, "default", "arena", 3, timeout=180)

    def addresses_of(service):
        pods = api.list(PODS, SYSTEM_NAMESPACE, labels=f"app.kubernetes.io/name=muster-{service}")
        return [[each["ip"] for each in pod["status"]["podIPs"]] for pod in pods]

    # One of the two allocators is a follower.
    allocators = [addresses[-1] for addresses in addresses_of("allocator")]
    names = [allocate(f"http://{host_and_port(address, 8443)}", "default") for address in allocators]
    names.append(api.create(ALLOCATIONS, "default", {"spec": {"selectors": [{}]}})["status"]["gameServerName"])
    games = []
    for name in names:
        status = api.get(GAMESERVERS, "default", name)["status"]
        for address in (each["address"] for each in status["addresses"] if each["type"] == "InternalIP"):
            wait_for_greeting(address, status["ports"][0]["port"], f"{name} build 1 is Allocated")
            assert tell(address, status["ports"][0]["port"], "MAP dunes") == "ok"
        games.append(status["address"])
    [pings] = addresses_of("ping")
    for address in pings:
        assert tell(address, 8081, "probe") == "probe"
        assert urllib3.request("GET", f"http://{host_and_port(address, 8081)}").data == b"ok"
    print(json.dumps({"allocators": allocators, "games": games, "pings": pings}))


if __name__ == "__main__":
    main()
