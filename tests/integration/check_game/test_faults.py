"""Each check fails for the game that has its fault, and passes for the same game without it."""

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.compatibility import judge_methods

STRICT_HEALTH = {"spec": {"health": {"initialDelaySeconds": 1, "periodSeconds": 1, "failureThreshold": 2}}}
SHORT_GRACE = {"pod": {"terminationGracePeriodSeconds": 2}}


def test_a_game_without_faults_passes_every_check(check):
    outcome = check("--strict", check.play, "--label=map=dunes", "--", *check.game)
    assert (outcome.code, list(outcome.verdicts.values())) == (0, ["passed"] * 6), outcome.stdout
    assert "Health" in outcome.said("restart")
    assert "WatchGameServer" in outcome.said("restart")
    seen = [line for line in outcome.log.splitlines() if line.startswith("saw")]
    # The server starts as in a cluster, and the new sidecar knows of the allocation.
    assert seen[:4] == ["saw Scheduled None", "saw Ready None", "saw Allocated dunes", "saw Allocated dunes"]
    assert "game's output" not in outcome.stdout

    [line] = [line for line in outcome.stdout.splitlines() if line.startswith("control_plane_")]
    methods = yaml.safe_load(line)["control_plane_sdk_methods"]
    assert methods == ["Ready", "Shutdown", "Health", "GetGameServer", "WatchGameServer"]
    assert {each["verdict"] for each in judge_methods(methods, 60, 60)} == {"guaranteed"}


@pytest.mark.parametrize(
    ("fault", "failing", "also", "options", "manifest", "evidence"),
    [
        ("never-ready", "ready", "", ["--ready-timeout=1"], {}, "did not call Ready within 1 s"),
        ("ready-on-a-timer", "ready", "health shutdown", [], {}, "undid its allocation"),
        ("never-pings", "health", "", [], STRICT_HEALTH, "no health ping for 2 checks, 1 s apart"),
        ("silent-in-a-match", "health", "shutdown", [], STRICT_HEALTH, "no health ping for 2 checks"),
        ("never-looks", "allocation", "", ["--timeout=0.5"], {}, "no watch open"),
        ("crashes-on-an-error", "restart", "", [], {}, "exited with code 3 after its sidecar was killed"),
        ("one-ping-stream", "restart", "health", ["--timeout=1"], {}, "did not resume its pings"),
        ("one-watch-stream", "restart", "", ["--timeout=5"], {}, "did not resume its watch"),
        ("ready-on-reconnect", "restart", "", [], {}, "called Ready again"),
        ("never-shuts-down", "shutdown", "", ["PLAY", "--match-timeout=1"], {}, "did not call Shutdown within 1 s"),
        ("crashes-at-the-end", "shutdown", "", ["PLAY"], {}, "exited with code 4 and did not call Shutdown"),
        ("ignores-sigterm", "shutdown", "", ["PLAY"], SHORT_GRACE, "called Shutdown, and was still running 2 s"),
        ("ignores-sigterm", "sigterm", "", [], SHORT_GRACE, "still running 2 s after SIGTERM"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_a_fault_fails_its_check(check, fault, failing, also, options, manifest, evidence):
    options = [check.play if each == "PLAY" else each for each in options]
    outcome = check(*options, "--", *check.game, fault, only=f"{failing} {also}", **manifest)
    failures = [name for name, verdict in outcome.verdicts.items() if verdict == "failure"]
    assert (outcome.code, failures, outcome.suite.get("failures")) == (1, [failing], "1"), outcome.stdout
    assert evidence in outcome.said(failing)
    assert f"FAILED        {failing}" in outcome.stdout


@pytest.mark.parametrize(("options", "code", "element"), [([], 0, "skipped"), (["--strict"], 1, "error")])
def test_a_match_that_nobody_ends_is_not_taken_for_a_pass(check, options, code, element):
    outcome = check(*options, "--match-timeout=0.1", "--", *check.game, only="shutdown")
    assert (outcome.code, outcome.verdicts["shutdown"]) == (code, element)
    assert "not observed  shutdown" in outcome.stdout.lower()
    assert "--play" in outcome.said("shutdown")


def test_a_game_may_allocate_itself(check):
    arguments = ("--strict", "--self-allocating", check.play, "--", *check.game, "allocates-itself")
    outcome = check(*arguments, only="allocation shutdown")
    assert (outcome.code, outcome.verdicts["allocation"], outcome.verdicts["shutdown"]) == (0, "skipped", "passed")
    assert "allocated itself" in outcome.said("allocation")


def test_a_play_command_that_fails_is_named(check):
    outcome = check("--play=echo no route to $MUSTER_GAME_ADDRESS; exit 7", "--", *check.game, only="shutdown")
    assert (outcome.code, outcome.verdicts["shutdown"]) == (1, "failure")
    assert "--play exited with code 7" in outcome.said("shutdown")
    assert "no route to 127.0.0.1" in outcome.stdout
