"""The command's inputs, its output, and what it leaves behind."""

import json
import signal
import socket
import sys

import pytest

from muster.sandbox.ports import borrowed_port
from tests.support.waiting import eventually

REPORTER = """import json, os, sys, urllib.request
port = os.environ["AGONES_SDK_HTTP_PORT"]
get = lambda path: json.load(urllib.request.urlopen(f"http://localhost:{port}{path}"))
print(json.dumps({"argv": sys.argv[1:], "env": dict(os.environ), "server": get("/gameserver")}), flush=True)
get("/v1beta1/counters/missing")"""


def test_the_game_gets_what_its_manifest_says(check):
    container = {
        "command": [sys.executable, "-c", REPORTER],
        "args": ["$(WHERE)", "$(TOKEN)"],
        "env": [
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "WHERE", "value": "$(POD_IP):7654"},
            {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "game", "key": "token"}}},
            {"name": "ABSENT", "valueFrom": {"secretKeyRef": {"name": "game", "key": "other"}}},
        ],
    }
    with borrowed_port() as grpc_port, borrowed_port() as http_port:
        spec = {
            "ports": [{"name": "game", "containerPort": 7654, "protocol": "TCPUDP"}],
            "counters": {"rooms": {"count": 2, "capacity": 3}},
            "lists": {"players": None},
            "sdkServer": {"grpcPort": grpc_port, "httpPort": http_port},
        }
        # ADDRESS is also a setting of `muster sidecar`, which the check's sidecar must not take.
        outcome = check("--fixed-ports", spec=spec, container=container, variables={"TOKEN": "a$$b", "ADDRESS": "?"})
    got = json.loads(outcome.log.splitlines()[1])
    assert got["argv"] == ["127.0.0.1:7654", "a$$b"]
    assert [got["env"][f"AGONES_SDK_{kind}_PORT"] for kind in ("GRPC", "HTTP")] == [str(grpc_port), str(http_port)]
    status = got["server"]["status"]
    assert status["ports"] == [{"name": "game-tcp", "port": 7654}, {"name": "game-udp", "port": 7654}]
    assert status["counters"] == {"rooms": {"count": "2", "capacity": "3"}}
    assert status["lists"] == {"players": {"capacity": "1000", "values": []}}
    assert "ABSENT takes its value from the cluster" in outcome.stderr
    assert "GetCounter: counter not found" in outcome.stdout
    assert "GetCounter            beta       1" in outcome.stdout


def test_a_game_that_finds_no_sidecar_gets_advice_and_its_output_is_only_text(check):
    outcome = check("--", "sh", "-c", r"printf '\033[2J\000\377</system-err>]]>\357\277\276'; exit 5")
    assert (outcome.code, outcome.verdicts["ready"]) == (1, "failure")
    assert "exited with code 5" in outcome.said("ready")
    assert "--fixed-ports" in outcome.said("ready")
    assert "passed" not in outcome.verdicts.values()
    for text in (outcome.stdout, outcome.suite.find("system-err").text):
        assert r"\u001b[2J\u0000\xff</system-err>]]>\ufffe" in text
    assert "control_plane_sdk_methods" not in outcome.stdout


def test_no_child_outlives_a_game_that_has_ended(check):
    outcome = check(check.play, "--", *check.game, "has-children", "crashes-at-the-end", only="shutdown")
    assert "children started" in outcome.log
    assert not check.processes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_no_process_outlives_an_interrupted_check(check, number):
    (check.folder / "junit.xml").write_text("the report of an earlier run")
    process = check.start("--play=sleep 600", "--", *check.game, "has-children", "ignores-sigterm", only="shutdown")
    eventually(lambda: sum(each.info["name"] == "sleep" for each in check.processes()) == 3, 120)
    process.send_signal(number)
    outcome = check.finish(process)
    assert (outcome.code, check.processes()) == (128 + number, [])
    assert (check.folder / "junit.xml").read_text() == ""


def test_a_port_that_is_taken_is_named(check):
    with socket.create_server(("127.0.0.1", 0)) as taken, borrowed_port() as free:
        port = taken.getsockname()[1]
        outcome = check("--fixed-ports", "--", "true", spec={"sdkServer": {"grpcPort": port, "httpPort": free}})
    assert outcome.code == 2
    assert f"cannot listen on localhost:{port}" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--", "./absent"], 127, "'./absent' is not an executable file"),
        (["--", "./no-interpreter"], 127, "its interpreter or loader is missing"),
        ([], 2, "COMMAND: is missing"),
        (["--manifest=absent.yml", "--", "true"], 2, "--manifest: cannot read absent.yml"),
        (["--timeout=nan", "--", "true"], 2, "seconds above 0"),
        (["--label=map", "--", "true"], 2, "--label: write 'map' as KEY=VALUE"),
        (["--junit=.", "--", "true"], 2, "--junit: cannot write"),
    ],
)
def test_bad_input_is_named(check, arguments, code, message):
    (check.folder / "no-interpreter").write_text("#!/absent/sh\n")
    (check.folder / "no-interpreter").chmod(0o755)
    outcome = check(*arguments)
    assert (outcome.code, outcome.stdout) == (code, "")
    assert message in outcome.stderr
