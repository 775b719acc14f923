"""What the check does to a game, step by step. `verdicts` judges the journals that result."""

import math
import time
from collections.abc import Callable
from itertools import pairwise

from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.check_game import verdicts
from muster.check_game.findings import Finding, Verdict
from muster.check_game.journal import Journal, Kind
from muster.check_game.plan import Check, Plan
from muster.check_game.rig import Rig

# About as long as a cluster takes to act on a change of state.
_MOMENT_SECONDS = 1
_DISMISSAL_SECONDS = 2


def run_trials(plan: Plan, new_rig: Callable[[], Rig]) -> tuple[dict[Check, Finding], list[Journal]]:
    """A game can end only once, so it is started again for each ending."""
    journals: list[Journal] = []

    def run(title: str, steps: Callable[[Rig], None]) -> Journal:
        with new_rig() as rig:
            rig.say(f"Starting the game {title}")
            if _start(rig):
                steps(rig)
            _dismiss(rig)
        journals.append(rig.journal)
        return rig.journal

    match = run("for a match", _match)
    findings = verdicts.of_match(match, plan)
    if verdicts.is_up(match):
        was_cut_short = findings[Check.RESTART].verdict is Verdict.NOT_OBSERVED
        if was_cut_short and Check.RESTART not in plan.skipped and findings[Check.HEALTH].verdict is not Verdict.FAILED:
            findings[Check.RESTART] = verdicts.restart(run("to restart its sidecar while it is idle", _restart), plan)
        if Check.SIGTERM not in plan.skipped:
            findings[Check.SIGTERM] = verdicts.sigterm(run("to scale it down", _scale_down), plan)
    return findings | dict.fromkeys(plan.skipped, Finding(Verdict.SKIPPED, "Left out with --skip.")), journals


def _start(rig: Rig) -> bool:
    rig.start_sidecar()
    rig.start_game()
    return _wait(rig, lambda: verdicts.is_up(rig.journal), rig.plan.ready_timeout)


def _match(rig: Rig) -> None:
    plan = rig.plan
    _listen_to_pings(rig)
    if not plan.self_allocating:
        _allocate(rig)
    if Check.RESTART not in plan.skipped and not verdicts.match_end(rig.journal):
        _restart(rig)
    if Check.SHUTDOWN not in plan.skipped or plan.play:
        _play(rig)
    if rig.state == states.SHUTDOWN:
        _delete(rig, "The game has called Shutdown")


def _allocate(rig: Rig) -> None:
    journal = rig.journal
    _wait(rig, lambda: rig.state != states.RESERVED, rig.plan.timeout)
    if _is_over(rig) or rig.state != states.READY:
        return
    rig.say("Allocating its server")
    rig.order({"allocate": rig.plan.allocation_metadata})
    _wait(rig, lambda: journal.first(Kind.ALLOCATED) or journal.first(Kind.NOT_ALLOCATED), math.inf)
    if journal.first(Kind.ALLOCATED) and Check.ALLOCATION not in rig.plan.skipped:
        _wait(rig, lambda: journal.first(Kind.SHOWN, state=states.ALLOCATED), rig.plan.timeout)
    _listen_to_pings(rig)


def _restart(rig: Rig) -> None:
    journal, plan = rig.journal, rig.plan
    if plan.game.pings and len(journal.pings()) < 2:
        _listen_to_pings(rig)
    if _is_over(rig):
        return
    # The outage spans a ping, so that the game sees a call fail.
    gaps = [later.at - earlier.at for earlier, later in pairwise(journal.pings()[-3:])]
    outage = max([_MOMENT_SECONDS, *gaps])
    rig.say(f"Killing the sidecar, and starting it again after {outage:.0f} s")
    killed = rig.kill_sidecar()
    rig.wait(lambda: not rig.is_running, outage)
    rig.start_sidecar()
    _wait(rig, lambda: not verdicts.not_resumed(journal, plan), plan.timeout)
    if journal.pings(after=killed.at):
        _listen_to_pings(rig)
    else:
        _wait(rig, lambda: False, _MOMENT_SECONDS)
    rig.note(Kind.RECOVERY_OVER)


def _play(rig: Rig) -> None:
    journal, plan = rig.journal, rig.plan
    if _is_over(rig) or verdicts.match_end(journal):
        return
    rig.say(
        f"Waiting up to {plan.match_timeout:g} s for {'--play to end the match' if plan.play else 'the match to end'}"
    )
    if plan.play:
        rig.start_play(plan.play)
    if Check.SHUTDOWN in plan.skipped:
        _wait(rig, lambda: journal.first(Kind.PLAY_EXITED), plan.match_timeout)
        return
    _wait(rig, lambda: verdicts.match_end(journal) or verdicts.failed_play(journal), plan.match_timeout)
    if verdicts.failed_play(journal):
        # A client may well fail because the game has just closed its connection.
        _wait(rig, lambda: verdicts.match_end(journal), _MOMENT_SECONDS)


def _scale_down(rig: Rig) -> None:
    _delete(rig, "Its fleet removes the server")


def _delete(rig: Rig, cause: str) -> None:
    if rig.wait(lambda: not rig.is_running, _MOMENT_SECONDS):
        return
    rig.say(f"{cause}: sending SIGTERM, and waiting up to {rig.plan.exit_timeout:g} s")
    rig.order({"delete": True})
    rig.wait(lambda: rig.journal.first(Kind.DELETING), math.inf)
    rig.terminate_game()
    rig.wait(lambda: not rig.is_running, rig.plan.exit_timeout)
    rig.note(Kind.DISMISSED)


def _dismiss(rig: Rig) -> None:
    """Nothing is judged from here on. The game gets a moment to clean up, so that it can be started again."""
    rig.note(Kind.DISMISSED)
    if not rig.journal.first(Kind.SIGTERM):
        rig.terminate_game()
        rig.wait(lambda: not rig.is_running, _DISMISSAL_SECONDS)


def _listen_to_pings(rig: Rig) -> None:
    """For one period and two pings at least, or else until the sidecar has given up on the game."""
    pings, began = rig.plan.game.pings, time.monotonic()
    if pings is None:
        _wait(rig, lambda: False, _MOMENT_SECONDS)
        return
    _wait(rig, lambda: False, pings.period)
    _wait(rig, lambda: len(rig.journal.pings(after=began)) >= 2, math.inf)


def _wait(rig: Rig, is_done: Callable[[], object], seconds: float) -> bool:
    """Also ends when the server does."""
    rig.wait(lambda: is_done() or _is_over(rig), seconds)
    return bool(is_done())


def _is_over(rig: Rig) -> bool:
    return not rig.is_running or rig.state in (states.SHUTDOWN, states.UNHEALTHY)
