"""A match on a real game process, beside the real sidecar. It needs a sandbox with process nodes."""

import socket
import time

import yaml

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from demo.stage import ROOT, DemoError, console, follow, perform, show_playbook, start

MANIFEST = "examples/process-fleet.yml"

_FLEET = yaml.safe_load((ROOT / MANIFEST).read_text())
_NAME, _SIZE = _FLEET["metadata"]["name"], _FLEET["spec"]["replicas"]
_ANSWER_SECONDS = 10
_REPLACEMENT_SECONDS = 60


def deploy() -> None:
    """Run the example game, each copy with its own sidecar"""
    with start("ansible-playbook", "muster.agones.deploy_fleet", "-e", f"fleet_src={MANIFEST}") as playbook:
        follow(playbook, _NAME, _SIZE)


def play() -> None:
    """Allocate a server, and play at the address that comes back"""
    address, _, port = show_playbook("examples/allocate.yml")[-1].rpartition(" ")[2].partition(":")
    (match,) = _servers(states.ALLOCATED)
    _say((address, int(port)), "HELLO", f"{name_of(match)} build 1 is Allocated")
    _say((address, int(port)), "JOIN player-1", "players: player-1")


def end() -> None:
    """End the match, and watch its replacement turn Ready"""
    (match,) = _servers(states.ALLOCATED)
    shown = {name_of(server): states.state_of(server) for server in _servers()}
    _say((match["status"]["address"], match["status"]["ports"][0]["port"]), "END", "ok")
    deadline = time.monotonic() + _REPLACEMENT_SECONDS
    while list(shown.values()) != [states.READY] * _SIZE:
        if time.monotonic() > deadline:
            raise DemoError(f"The fleet did not return to {_SIZE} Ready servers: {shown}")
        now = {name_of(server): states.state_of(server) for server in _servers()}
        for name in sorted(shown | now):
            if shown.get(name) != now.get(name):
                console.print(f"  {name}  {now.get(name, 'gone')}")
        shown = now
        time.sleep(0.1)


def _servers(state: str | None = None) -> list[GameServer]:
    client = Client({})
    servers = client.list(GAMESERVERS, client.default_namespace)
    return [server for server in servers if state in (None, states.state_of(server))]


def _say(target: tuple[str, int], command: str, expected: str) -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as player:
        player.settimeout(_ANSWER_SECONDS)
        try:
            player.sendto(command.encode(), target)
            answer = player.recv(4096).decode().strip()
        except OSError as error:
            raise DemoError(f"The game did not answer {command}: {error}") from None
    console.print(f"  UDP to {target[0]}:{target[1]}  {command:<14} -> {answer}", style="bold")
    if answer != expected:
        raise DemoError(f"The answer should be {expected!r}.")


if __name__ == "__main__":
    perform([deploy, play, end])
