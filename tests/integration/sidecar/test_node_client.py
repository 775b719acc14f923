"""The official Node.js client, every method of it, against a sidecar in a real cluster."""

import os
import shutil
import subprocess
import warnings
from pathlib import Path

import pytest

from tests.support.games.sidecar import ALL_GATES

GAME = Path(__file__).parents[2] / "node"


@pytest.fixture(scope="session")
def node():
    if not (shutil.which("node") and shutil.which("npm")):
        message = "Skipped the official Node.js client's test: node and npm are not on PATH"
        # pytest shows a warning even when it is not asked for the reasons of skips.
        warnings.warn(message, stacklevel=1)
        pytest.skip(message)
    installed = GAME / "node_modules/.package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < (GAME / "package-lock.json").stat().st_mtime:
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=GAME, check=True)
    return shutil.which("node")


def test_every_method_of_the_official_client(node, make_server, start_sidecar):
    server = make_server(health={"periodSeconds": 1, "failureThreshold": 3})
    sidecar = start_sidecar(server, ALL_GATES)
    environment = os.environ | {"AGONES_SDK_GRPC_PORT": str(sidecar.grpc_port), "no_grpc_proxy": "localhost"}
    with subprocess.Popen([node, "game.js"], cwd=GAME, env=environment, stdout=subprocess.PIPE, text=True) as game:
        try:
            assert game.stdout.readline() == "pinging\n"
            assert sidecar.call("GET", "/gshealthz", port=sidecar.health_port) == (200, "ok")
            assert game.wait(90) == 0
        finally:
            game.kill()

    status = server.get()["status"]
    assert (status["state"], server.label("map")) == ("Shutdown", "dust")
    assert status["counters"] == {"rooms": {"count": 7, "capacity": 20}}
    assert status["lists"] == {"players": {"values": ["b"], "capacity": 2}}
    assert status["players"] == {"count": 1, "capacity": 2, "ids": ["b"]}
