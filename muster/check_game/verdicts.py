"""Judges a game by its journal. These are pure functions."""

import signal
from itertools import pairwise

from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.check_game.findings import Finding, Verdict
from muster.check_game.journal import Event, Journal, Kind
from muster.check_game.plan import Check, Pings, Plan

_NEVER_UP = Finding(Verdict.NOT_OBSERVED, "The game did not become Ready.")
_KEEP_CALLING = (
    "Treat an SDK error as temporary: keep the match running, keep pinging, and open a new health stream and a new "
    "watch when the old ones break."
)
_HANDLE_SIGTERM = (
    "Exit on SIGTERM unless a match is running. If a script starts the game, start it with `exec`, so that the signal "
    "reaches it."
)


def of_match(whole: Journal, plan: Plan) -> dict[Check, Finding]:
    journal = _judged(whole)
    return {
        Check.READY: _ready(journal, plan),
        Check.HEALTH: _health(journal, plan.game.pings),
        Check.ALLOCATION: _allocation(journal, plan) if is_up(journal) else _NEVER_UP,
        Check.RESTART: restart(journal, plan),
        Check.SHUTDOWN: _shutdown(journal, plan) if is_up(journal) else _NEVER_UP,
        Check.SIGTERM: _NEVER_UP,
    }


def is_up(journal: Journal) -> bool:
    """Whether the game has ever declared that it can take players."""
    return any(_judged(journal).first(Kind.CHANGE, state=state) for state in (states.READY, *states.IN_USE))


def match_end(journal: Journal) -> Event | None:
    """The game's Shutdown, or the Ready by which it offers its server for another match."""
    ends = [
        journal.first(Kind.CHANGE, state=states.SHUTDOWN),
        journal.first(Kind.CALL, "Ready", state=states.ALLOCATED),
    ]
    return min(filter(None, ends), key=lambda each: each.at, default=None)


def failed_play(journal: Journal) -> Event | None:
    return next((each for each in journal.all(Kind.PLAY_EXITED) if each.detail != "0"), None)


def not_resumed(journal: Journal, plan: Plan) -> list[str]:
    """What the game was doing when its sidecar was killed, and has not taken up with the new one."""
    killed, *_others = journal.all(Kind.SIDECAR_KILLED)
    before = journal.until(killed)
    habits = {
        "Health": (plan.game.pings and before.pings(), "its pings"),
        "WatchGameServer": (before.is_watching(), "its watch"),
    }
    return [
        name for method, (had, name) in habits.items() if had and not journal.first(Kind.CALL, method, after=killed.at)
    ]


def _ready(journal: Journal, plan: Plan) -> Finding:
    started, *_others = journal.all(Kind.STARTED)
    if not (ready := journal.first(Kind.CHANGE, state=states.READY)):
        return _never_ready(journal, plan)
    # One Ready in a match ends that match, as it should. Only repeats before the match show a timer.
    undone = journal.first(Kind.CALL, "Ready", state=states.ALLOCATED)
    repeats = journal.until(undone or journal.first(Kind.SIDECAR_KILLED)).all(Kind.CALL, "Ready", state=states.READY)
    once = "Call Ready once at the start and once after each match, never on a timer."
    if undone and len(repeats) > 1:
        evidence = "It kept calling Ready, and so undid its allocation. A second match could get the same server."
        return Finding(Verdict.FAILED, evidence, once)
    return Finding(Verdict.PASSED, f"It was Ready after {ready.at - started.at:.1f} s.", once if repeats else "")


def _never_ready(journal: Journal, plan: Plan) -> Finding:
    if is_up(journal):
        advice = "An allocator hands out only Ready servers. If you use one, call Ready."
        verdict = Verdict.SKIPPED if plan.self_allocating else Verdict.NOT_OBSERVED
        return Finding(verdict, "It called Reserve or Allocate, and never Ready.", advice)
    advice = "Call Ready once the game can take players. If it needs longer, raise --ready-timeout."
    evidence = f"It did not call Ready within {plan.ready_timeout:g} s."
    if _unhealthy(journal):
        evidence = "It had not called Ready when its server turned Unhealthy."
        advice = "Ping while the game loads, or raise health.initialDelaySeconds. Then call Ready."
    elif journal.first(Kind.CHANGE, state=states.SHUTDOWN):
        evidence, advice = "It called Shutdown before Ready.", "Look for the cause in its output."
    elif exited := journal.first(Kind.EXITED):
        evidence = f"It {_exit(exited)} before it called Ready."
        advice = "Look for the cause in its output. The game must stay in the foreground."
    if not journal.all(Kind.CALL):
        evidence += " No SDK call reached the sidecar."
        advice += (
            " Take the sidecar's port from AGONES_SDK_GRPC_PORT or AGONES_SDK_HTTP_PORT. If the game assumes 9357 or "
            "9358, add --fixed-ports."
        )
    return Finding(Verdict.FAILED, evidence, advice)


def _health(whole: Journal, pings: Pings | None) -> Finding:
    if pings is None:
        cause = "health is disabled, or the game's container has its own livenessProbe"
        return Finding(Verdict.SKIPPED, f"A cluster would not check its pings: {cause}.")
    advice = f"Ping at least every {pings.period} s from the start, also while loading and during a match."
    # Silence that begins with the sidecar's restart belongs to that check.
    killed, recovered = whole.first(Kind.SIDECAR_KILLED), whole.first(Kind.RECOVERY_OVER)
    before = whole.until(killed or whole.first(Kind.CHANGE, state=states.SHUTDOWN))
    after = whole.pings(after=recovered.at) if recovered else []
    has_recovered = killed and recovered and whole.pings(after=killed.at) and not _unhealthy(whole.until(recovered))
    if unhealthy := _unhealthy(whole if has_recovered else before):
        return Finding(Verdict.FAILED, f"Its server turned Unhealthy: {unhealthy.detail}.", advice)
    after = [each for each in after if each.state != states.SHUTDOWN]
    gaps = [(new.at - old.at, new.at) for each in (before.pings(), after) for old, new in pairwise(each)]
    if not gaps or not is_up(whole):
        return Finding(Verdict.NOT_OBSERVED, "The run ended before the game's pings could be judged.")
    started, *_others = whole.all(Kind.STARTED)
    earliest_verdict = started.at + pings.initial_delay + pings.longest_silence - pings.period
    if (risky := max((gap for gap, end in gaps if end > earliest_verdict), default=0)) > pings.longest_silence:
        evidence = f"It was silent for {risky:.1f} s. More than {pings.longest_silence} s can make a server Unhealthy."
        return Finding(Verdict.FAILED, evidence, advice)
    longest = max(gap for gap, _end in gaps)
    evidence = f"Its pings were at most {longest:.1f} s apart. The limit is {pings.longest_silence} s."
    return Finding(Verdict.PASSED, evidence, advice if longest > pings.period else "")


def _allocation(journal: Journal, plan: Plan) -> Finding:
    if not journal.first(Kind.ALLOCATED):
        if journal.first(Kind.CALL, "Allocate"):
            verdict = Verdict.SKIPPED if plan.self_allocating else Verdict.NOT_OBSERVED
            advice = "" if plan.self_allocating else "If it always does, add --self-allocating."
            return Finding(verdict, "It allocated itself, so it had no allocation to notice.", advice)
        if plan.self_allocating:
            return Finding(Verdict.NOT_OBSERVED, "It never called Allocate.", "Start a match with --play.")
        return Finding(Verdict.NOT_OBSERVED, "Its server did not stay Ready until the allocation.")
    if shown := journal.first(Kind.SHOWN, state=states.ALLOCATED):
        return Finding(Verdict.PASSED, f"It was sent its allocation through {shown.detail}.")
    if _unhealthy(journal) or any(each.detail != "0" for each in journal.all(Kind.EXITED)):
        return Finding(Verdict.NOT_OBSERVED, "It crashed or turned Unhealthy before it had looked at its server.")
    return Finding(
        Verdict.FAILED,
        "It had no watch open, and did not call GetGameServer while its server was Allocated.",
        "Call WatchGameServer before Ready. If the game need not know of its allocation, add --skip allocation.",
    )


def restart(whole: Journal, plan: Plan) -> Finding:
    journal = _judged(whole)
    if not (killed := journal.first(Kind.SIDECAR_KILLED)):
        cut_short = Finding(Verdict.NOT_OBSERVED, "The game or its match ended before the sidecar's restart.")
        return cut_short if is_up(journal) else _NEVER_UP
    recovery = journal.until(journal.first(Kind.RECOVERY_OVER))
    if (repeat := recovery.first(Kind.CALL, "Ready", state=states.READY)) and repeat.at > killed.at:
        evidence = "It called Ready again when the sidecar came back. In a match, that would undo the allocation."
        return Finding(Verdict.FAILED, evidence, "After a reconnect, open new streams but do not call Ready.")
    exited = recovery.first(Kind.EXITED)
    if end := match_end(recovery):
        # In a match, the end may have been due. A run with an idle server tells that from a reaction to the restart.
        advice = "If that was its answer to an SDK error, keep it running instead."
        return Finding(Verdict.NOT_OBSERVED, f"It called {end.detail or 'Shutdown'} during the restart.", advice)
    if exited and exited.detail == "0" and exited.state == states.ALLOCATED:
        return Finding(Verdict.NOT_OBSERVED, "It exited with code 0 during the restart.")
    if exited:
        return Finding(Verdict.FAILED, f"It {_exit(exited)} after its sidecar was killed.", _KEEP_CALLING)
    if missing := not_resumed(recovery, plan):
        limit = "before its server turned Unhealthy" if _unhealthy(recovery) else f"within {plan.timeout:g} s"
        return Finding(Verdict.FAILED, f"It did not resume {' or '.join(missing)} {limit}.", _KEEP_CALLING)
    if _unhealthy(recovery):
        return Finding(Verdict.FAILED, "Its pings came back, but then stopped.", _KEEP_CALLING)
    if not (calls := journal.all(Kind.CALL, after=killed.at)):
        return Finding(Verdict.NOT_OBSERVED, "It kept running, but made no call to the new sidecar.")
    methods = ", ".join(dict.fromkeys(each.detail for each in calls))
    return Finding(Verdict.PASSED, f"It kept running, and called the new sidecar: {methods}.")


def _shutdown(journal: Journal, plan: Plan) -> Finding:
    exited = journal.first(Kind.EXITED)
    if journal.first(Kind.CHANGE, state=states.SHUTDOWN):
        if exited and not journal.first(Kind.SIGTERM):
            return Finding(Verdict.PASSED, f"It called Shutdown, and {_exit(exited)}.", _crash_advice(exited))
        return _after_sigterm(journal, plan, "It called Shutdown, and")
    if exited:
        return _exit_without_shutdown(journal, exited, plan)
    if _unhealthy(journal):
        return Finding(Verdict.NOT_OBSERVED, "Its server turned Unhealthy before a match had ended.")
    if match_end(journal):
        evidence = "It called Ready in place of Shutdown, which offers its server for another match."
        if journal.first(Kind.PLAY_STARTED):
            return Finding(Verdict.SKIPPED, evidence)
        return Finding(Verdict.NOT_OBSERVED, evidence, "Nobody had played yet. Make sure that its match was over.")
    if play := failed_play(journal):
        evidence = f"The command of --play {_exit(play)}, and the match did not end."
        return Finding(Verdict.FAILED, evidence, "Look for the cause in the output.")
    evidence = f"It did not call Shutdown within {plan.match_timeout:g} s"
    if not plan.play:
        return Finding(
            Verdict.NOT_OBSERVED, f"{evidence}, with no players.", "Give --play a command that ends a match."
        )
    advice = "Call Shutdown when the match is over. If the match takes longer, raise --match-timeout."
    return Finding(Verdict.FAILED, f"{evidence} of the start of --play.", advice)


def _exit_without_shutdown(journal: Journal, exited: Event, plan: Plan) -> Finding:
    evidence, advice = f"It {_exit(exited)} and did not call Shutdown.", "Call Shutdown before the game exits."
    if journal.first(Kind.SIDECAR_KILLED) and not journal.until(exited).first(Kind.RECOVERY_OVER):
        return Finding(Verdict.NOT_OBSERVED, "It exited during the sidecar's restart.")
    if exited.detail != "0":
        return Finding(Verdict.FAILED, f"{evidence} A cluster takes that for a crash.", advice)
    if not journal.first(Kind.CHANGE, state=states.ALLOCATED):
        return Finding(Verdict.FAILED, f"{evidence} It had had no match.", "Keep the game running while it is Ready.")
    if plan.game.restarts_on_success:
        return Finding(Verdict.FAILED, f"{evidence} With restartPolicy Always, its server would stay.", advice)
    return Finding(Verdict.PASSED, f"{evidence} Muster then shuts its server down.", advice)


def sigterm(whole: Journal, plan: Plan) -> Finding:
    journal = _judged(whole)
    exited = journal.first(Kind.EXITED)
    if not is_up(journal):
        evidence = f"The game did not start a second time. {_never_ready(journal, plan).evidence}"
        return Finding(Verdict.NOT_OBSERVED, evidence, "Its first run may have left a lock file, or a port in use.")
    if not (deleting := journal.first(Kind.DELETING)):
        return Finding(Verdict.NOT_OBSERVED, "It exited before its server was removed.")
    if exited and not journal.first(Kind.SIGTERM):
        return Finding(Verdict.PASSED, f"It {_exit(exited)} as soon as its server was removed.")
    if not exited and deleting.state in states.IN_USE:
        evidence = f"It kept running, but it had made its server {deleting.state}, and a game may finish its match."
        return Finding(Verdict.NOT_OBSERVED, evidence)
    return _after_sigterm(journal, plan, "It")


def _after_sigterm(journal: Journal, plan: Plan, subject: str) -> Finding:
    signalled, exited = journal.first(Kind.SIGTERM), journal.first(Kind.EXITED)
    if not (signalled and exited):
        evidence = f"{subject} was still running {plan.exit_timeout:g} s after SIGTERM."
        if plan.exit_timeout < plan.game.grace:
            advice = f"To wait for its whole grace period, add --timeout {plan.game.grace}."
            return Finding(Verdict.NOT_OBSERVED, evidence, advice)
        return Finding(Verdict.FAILED, f"{evidence} A cluster would then kill it.", _HANDLE_SIGTERM)
    evidence = f"{subject} {_exit(exited)} within {exited.at - signalled.at:.1f} s of the signal to stop."
    if int(exited.detail) == -signal.SIGTERM:
        advice = (
            "Handle SIGTERM, or start the game with an init such as tini. A container's first process ignores a signal "
            "that it has no handler for. A script should start the game with `exec`."
        )
        return Finding(Verdict.PASSED, evidence, advice)
    return Finding(Verdict.PASSED, evidence, _crash_advice(exited))


def _crash_advice(exited: Event) -> str:
    is_clean = int(exited.detail) in (0, 128 + signal.SIGTERM)
    return "" if is_clean else "That looks like a crash. See its output, with --log."


def _judged(journal: Journal) -> Journal:
    return journal.until(journal.first(Kind.DISMISSED))


def _unhealthy(journal: Journal) -> Event | None:
    return journal.first(Kind.CHANGE, state=states.UNHEALTHY)


def _exit(exited: Event) -> str:
    code = int(exited.detail)
    if code >= 0:
        return f"exited with code {code}"
    return f"was ended by {next((each.name for each in signal.Signals if each == -code), f'signal {-code}')}"
