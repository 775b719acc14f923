"""The example game, for sandboxes with process nodes that were started in the repository's top folder."""

import copy
import socket
from pathlib import Path

import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of

ROOT = Path(__file__).parents[3]
_FLEET = yaml.safe_load((ROOT / "examples/process-fleet.yml").read_text())


def arena_fleet(replicas):
    fleet = copy.deepcopy(_FLEET)
    fleet["spec"]["replicas"] = replicas
    return fleet


def arena_server(name, **spec):
    return {"metadata": {"name": name}, "spec": arena_fleet(1)["spec"]["template"]["spec"] | spec}


def game_of(spec):
    return spec["template"]["spec"]["containers"][0]


def say(server, command, kind=socket.SOCK_DGRAM):
    """Sends a command where players would, and returns the answer."""
    address = server["status"]["address"]
    assert address.startswith("127."), f"{name_of(server)} is at {address}"
    with socket.socket(socket.AF_INET, kind) as player:
        player.settimeout(20)
        player.connect((address, server["status"]["ports"][0]["port"]))
        player.sendall(f"{command}\n".encode())
        return player.recv(4096).decode().strip()
