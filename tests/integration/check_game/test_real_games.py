"""The example game, and games on the official Node.js client, which speaks gRPC."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.versions import METHODS
from tests.support.manual import ROOT


def test_the_example_game_passes_every_check(check):
    outcome = check("--strict", check.play, "--", sys.executable, ROOT / "examples/arena.py")
    assert (outcome.code, list(outcome.verdicts.values())) == (0, ["passed"] * 6), outcome.stdout
    assert outcome.log.count("a match begins") == 1


@pytest.fixture(scope="module")
def node_games(tmp_path_factory):
    """In a folder of their own, because another worker may be installing into tests/node."""
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("node and npm are not on PATH")
    folder = tmp_path_factory.mktemp("node")
    for path in (*ROOT.glob("tests/node/*.js*"), Path(__file__).with_name("node_game.js")):
        shutil.copy(path, folder)
    subprocess.run(["npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit"], cwd=folder, check=True)
    return folder


def test_every_method_of_the_official_client_is_listed(check, node_games):
    spec = {"counters": {"rooms": {"capacity": 10}}, "lists": {"players": {}}, "players": {"initialCapacity": 0}}
    arguments = ("--strict", "--self-allocating", "--player-tracking", "--", "node", node_games / "game.js")
    outcome = check(*arguments, only="ready health allocation shutdown", spec=spec)
    assert (outcome.code, outcome.verdicts["shutdown"]) == (0, "passed"), outcome.stdout
    assert f"control_plane_sdk_methods: [{', '.join(METHODS)}]" in outcome.stdout
    assert "PlayerConnect         alpha" in outcome.stdout


def test_the_official_client_does_not_reopen_its_streams_by_itself(check, node_games):
    outcome = check("--timeout=3", "--", "node", node_games / "node_game.js", only="health restart")
    assert outcome.code == 1
    assert "did not resume its pings" in outcome.said("restart")


def test_a_grpc_game_that_reconnects_passes(check, node_games):
    only = "ready health allocation restart sigterm"
    outcome = check("--strict", "--", "node", node_games / "node_game.js", "reconnects", only=only)
    assert (outcome.code, [outcome.verdicts[name] for name in only.split()]) == (0, ["passed"] * 5), outcome.stdout
