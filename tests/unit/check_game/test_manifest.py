"""From a studio's manifest to the game that is run and its limits."""

import re

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.check_game.manifest import read_server
from muster.check_game.plan import Pings
from muster.check_game.pod import game_of, player_variables
from tests.support.manual import ROOT

FLEET = (ROOT / "examples/process-fleet.yml").read_text()


def with_spec(line):
    return FLEET.replace("      lists:\n", f"      {line}\n      lists:\n")


@pytest.fixture
def read(tmp_path):
    def game(text, name=None, command=(), encoding="utf-8", **environment):
        (tmp_path / "game.yml").write_text(text, encoding)
        server = read_server(tmp_path / "game.yml", name, pytest.fail)
        return game_of(server, list(command), environment, pytest.fail, fixed_ports=True)

    return game


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_fleet_gives_the_command_and_the_defaults(read, encoding):
    game = read(FLEET, encoding=encoding)
    assert game.argv == ["python3", "examples/arena.py", "--address=127.0.0.1", "--port=7654"]
    assert (game.pings, game.grace, game.environment["AGONES_SDK_HTTP_PORT"]) == (Pings(5, 5, 3), 30, "9358")
    assert game.server["metadata"]["labels"] == {"agones.dev/fleet": "arena"}
    assert player_variables(game.server) == {
        "MUSTER_GAME_ADDRESS": "127.0.0.1",
        **dict.fromkeys(["MUSTER_GAME_PORT", "MUSTER_GAME_PORT_GAME_TCP", "MUSTER_GAME_PORT_GAME_UDP"], "7654"),
    }


def test_a_given_command_replaces_the_manifest_s_and_is_not_expanded(read):
    assert read(FLEET, command=["sh", "-c", "echo $$ $(POD_IP)"]).argv == ["sh", "-c", "echo $$ $(POD_IP)"]


@pytest.mark.parametrize(
    ("text", "pings"),
    [
        (with_spec("health: {periodSeconds: '2', failureThreshold: 4, initialDelaySeconds: }"), Pings(5, 2, 4)),
        (with_spec("health: {disabled: yes}"), None),
        (FLEET + "              livenessProbe: {tcpSocket: {port: 7654}}\n", None),
    ],
)
def test_pings_are_judged_as_a_cluster_would(read, text, pings):
    assert read(text).pings == pings


def test_a_name_picks_one_game_among_other_kinds(read):
    others = "---\n{apiVersion: v1, kind: ConfigMap}\n" + FLEET.replace("name: arena", "name: duel")
    assert read(FLEET + others, "duel").server["metadata"]["name"] == "duel-check"


def test_a_proxy_is_not_asked_for_the_sidecar(read):
    environment = read(FLEET, https_proxy="http://proxy.example", NO_PROXY="example.com").environment
    assert environment["no_proxy"] == environment["NO_PROXY"] == "example.com,localhost,127.0.0.1"


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", None, "holds no Fleet"),
        (FLEET + FLEET.replace("name: arena", "name: duel"), None, "(arena, duel); choose one with --name"),
        (FLEET, "arina", "did you mean 'arena'?"),
        (with_spec("helth: {}"), None, "spec.template.spec.helth: unknown field; did you mean 'health'?"),
        (with_spec("health: {periodSeconds: 5s}"), None, "health.periodSeconds: must be a whole number"),
        (with_spec("health: {periodSeconds: -1}"), None, "health.periodSeconds: must be a number from 0"),
        (FLEET.replace("capacity: 8", "capacity: 1001"), None, "players.capacity: must be a number from 0 to 1000"),
        (FLEET.replace("containerPort: 7654", ""), None, "ports[0].containerPort: must be a number from 1"),
        (FLEET + "            - name: logs\n", None, "container: must name the game's container: one of game, logs"),
        ("kind: GameServer\nspec: {}", None, "spec.template.spec.containers: is required"),
    ],
    ids=range(10),
)
def test_a_bad_manifest_is_refused_with_its_field(read, text, name, message):
    with pytest.raises(InvalidError, match=re.escape(message)):
        read(text, name)


def test_every_field_of_the_crd_is_known(read):
    crd = (ROOT / "roles/control_plane/templates/api/parts/gameserver_spec.yml.j2").read_text()
    fields = set(re.findall(r"(?m)^    (\w+):", crd)) - {"template", "ports", "lists"}
    assert "health" in fields
    assert read(with_spec("\n      ".join(f"{name}:" for name in fields))).argv == read(FLEET).argv
