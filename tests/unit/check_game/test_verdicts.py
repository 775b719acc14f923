"""Verdicts that depend on when things happen, from journals with made-up times."""

from dataclasses import replace

import pytest

from muster.check_game import verdicts
from muster.check_game.journal import Event, Journal, Kind
from muster.check_game.plan import Check, Game, Pings, Plan

GAME = Game({}, [], {}, Pings(initial_delay=5, period=5, threshold=3), grace=30, restarts_on_success=False)
PLAN = Plan(GAME, ready_timeout=120, timeout=30, match_timeout=120, allocation_metadata={})
UP = "0 started Scheduled; 1 call Scheduled Ready; 1 change Ready"
MATCH = f"{UP}; 2 allocated Ready; 2 change Allocated"
RESTARTED = "10 sidecar_killed Allocated; 12 listening Allocated"


def journal(story, pings=()):
    """Each part of a story is a time, a kind, a state and perhaps a detail."""
    parts = [part.split() for part in story.split(";")]
    events = [Event(float(at), Kind(kind), *rest) for at, kind, *rest in parts]
    return Journal([*events, *(Event(at, Kind.CALL, "Ready", "Health") for at in pings)])


@pytest.mark.parametrize(
    ("story", "pings", "verdict", "has_advice"),
    [
        (UP, [1, 3, 5], "passed", False),
        (UP, [1, 9, 17], "passed", True),
        (UP, [1, 17, 18], "failed", True),
        (UP, [1], "not observed", False),
        # The outage is not the game's silence.
        (f"{MATCH}; {RESTARTED}; 45 recovery_over Allocated", [5, 9, 40, 44, 48], "passed", False),
        (f"{MATCH}; {RESTARTED}; 20 recovery_over Allocated; 40 change Unhealthy", [5, 9, 14, 19], "failed", True),
        (f"{UP}; 6 change Shutdown", [1, 5, 30], "passed", False),
    ],
)
def test_health(story, pings, verdict, has_advice):
    finding = verdicts.of_match(journal(story, pings), PLAN)[Check.HEALTH]
    assert (finding.verdict, bool(finding.advice)) == (verdict, has_advice)


def test_silence_within_the_initial_delay_is_allowed():
    plan = replace(PLAN, game=replace(GAME, pings=Pings(initial_delay=60, period=5, threshold=3)))
    assert verdicts.of_match(journal(UP, [1, 50, 52]), plan)[Check.HEALTH].verdict == "passed"


@pytest.mark.parametrize(
    ("check", "story", "verdict"),
    [
        ("ready", f"{MATCH}; 9 call Allocated Ready", "passed"),
        ("ready", "0 started Scheduled; 1 call Scheduled Allocate; 1 change Allocated", "not observed"),
        ("allocation", f"{MATCH}; 9 shown Allocated GetGameServer", "passed"),
        ("allocation", f"{MATCH}; 1.5 shown Ready GetGameServer", "failed"),
        ("allocation", f"{MATCH}; 8 dismissed Allocated; 9 shown Allocated GetGameServer", "failed"),
        ("allocation", f"{MATCH}; 3 exited Allocated 1", "not observed"),
        ("allocation", f"{UP}; 2 call Ready Allocate; 2 change Allocated", "not observed"),
        ("restart", f"{MATCH}; {RESTARTED}; 13 recovery_over Allocated", "not observed"),
        ("restart", f"{MATCH}; {RESTARTED}; 13 change Shutdown; 14 exited Shutdown 0", "not observed"),
        ("restart", f"{UP}; 10 sidecar_killed Ready; 11 exited Ready 0; 12 listening Ready", "failed"),
        ("shutdown", f"{MATCH}; 9 change Shutdown; 9.5 exited Shutdown 0", "passed"),
        ("shutdown", f"{MATCH}; 9 change Shutdown; 10 sigterm Shutdown; 11 exited Shutdown -15", "passed"),
        ("shutdown", f"{MATCH}; 9 exited Allocated 0", "passed"),
        ("shutdown", f"{MATCH}; 9 exited Allocated -11", "failed"),
        ("shutdown", f"{UP}; 2 exited Ready 0", "failed"),
        ("shutdown", f"{MATCH}; 8 play_started Allocated; 9 call Allocated Ready", "skipped"),
        ("shutdown", f"{MATCH}; 9 call Allocated Ready", "not observed"),
        # What the game does when the check cleans up is no evidence.
        ("shutdown", f"{MATCH}; 8 dismissed Allocated; 9 change Shutdown; 9 exited Shutdown 0", "not observed"),
    ],
)
def test_a_match(check, story, verdict):
    assert verdicts.of_match(journal(story), PLAN)[check].verdict == verdict


def test_an_exit_is_no_shutdown_if_the_container_is_restarted():
    plan = replace(PLAN, game=replace(GAME, restarts_on_success=True))
    assert verdicts.of_match(journal(f"{MATCH}; 9 exited Allocated 0"), plan)[Check.SHUTDOWN].verdict == "failed"


@pytest.mark.parametrize(
    ("story", "grace", "verdict", "advice"),
    [
        (f"{UP}; 2 deleting Ready; 2 sigterm Shutdown; 3 exited Shutdown 0", 30, "passed", ""),
        (f"{UP}; 2 deleting Ready; 2 exited Shutdown 0", 30, "passed", ""),
        (f"{UP}; 2 deleting Ready; 2 sigterm Shutdown; 3 exited Shutdown -15", 30, "passed", "first process"),
        (f"{UP}; 2 deleting Ready; 2 sigterm Shutdown; 3 exited Shutdown 1", 30, "passed", "crash"),
        (f"{UP}; 2 deleting Ready; 2 sigterm Shutdown", 30, "failed", "Exit on SIGTERM"),
        (f"{UP}; 2 deleting Ready; 2 sigterm Shutdown", 3600, "not observed", "--timeout 3600"),
        (f"{UP}; 2 deleting Allocated; 2 sigterm Shutdown", 30, "not observed", ""),
        (f"{UP}; 2 exited Ready 0", 30, "not observed", ""),
        ("0 started Scheduled; 1 exited Scheduled 1", 30, "not observed", "lock file"),
    ],
)
def test_sigterm(story, grace, verdict, advice):
    finding = verdicts.sigterm(journal(story), replace(PLAN, game=replace(GAME, grace=grace)))
    assert (finding.verdict, bool(finding.advice)) == (verdict, bool(advice))
    assert advice in finding.advice


@pytest.mark.parametrize(("code", "is_advised"), [(0, False), (-11, True)])
def test_a_crash_after_shutdown_harms_no_match_and_gets_advice(code, is_advised):
    finding = verdicts._shutdown(journal(f"{UP}; 2 change Shutdown; 3 exited Shutdown {code}"), PLAN)
    assert (finding.verdict, "crash" in finding.advice) == ("passed", is_advised)
