"""Private. Waits for a Fleet's servers to be Ready, and fails as soon as it is certain that they will not be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ..._kube.client import Client
from ..._kube.polling import polls, polls_for
from ..._kube.progress import show_progress
from ..._rules import names
from ..._rules.errors import MusterError
from ..._rules.fleets import pulls, readiness
from ..._rules.fleets.templates import active_set, same_template
from ..._rules.fleets.trials import StartFailures, has_started, is_known_to_start
from ..._rules.kube.api_errors import NotFoundError, RefusedError
from ..._rules.kube.objects import dig, finalizers_of, key_of, name_of
from ..._rules.kube.resources import FLEETS, GAMESERVER_SETS, GAMESERVERS
from ..._rules.kube.shapes import Fleet, GameServerSet
from ..._rules.servers.summaries import listed
from ..waiting import evidence, reread, server_warnings
from .trial import Trial

_STATUS_LAG_SECONDS = 3


def wait_for_fleets(client: Client, fleets: list[Fleet], deadline: float, warn: Callable[[str], None]) -> list[Fleet]:
    """Watches them side by side. A failure that concerns a Fleet's template or servers names its `blockers`."""
    waits = unfinished = [_Wait(client, fleet) for fleet in fleets]
    try:
        for is_last in polls(deadline):
            if not (unfinished := [wait for wait in unfinished if not wait.is_over(must_count=is_last)]):
                break
        else:
            raise unfinished[0].timed_out()
    finally:
        for wait in waits:
            if spared := wait.trial.end():
                warn(f"The trial server {listed(spared)} is in use, so it stays. Remove it with the gameserver module.")
    return [wait.fleet_with_fresh_status() for wait in waits]


class _Wait:
    def __init__(self, client: Client, fleet: Fleet) -> None:
        self._client, self._fleet = client, fleet
        self._namespace, self._title = key_of(fleet)[0], f"Fleet {'/'.join(key_of(fleet))}"
        self._members = f"{names.FLEET_LABEL}={name_of(fleet)}"
        self._found = readiness.assess(fleet, [], [])
        self._failures: StartFailures | None = None
        self._has_started = False
        self.trial = Trial(client, fleet)

    def is_over(self, *, must_count: bool) -> bool:
        fleet = reread(self._client, FLEETS, self._fleet)
        if not same_template(fleet, self._fleet):
            blocker = "someone else changed its template during the wait"
            raise MusterError(f"{self._title} does not run this task's template: {blocker}.", blockers=[blocker])
        self._fleet = fleet
        sets = readiness.sets_of(fleet, self._client.list(GAMESERVER_SETS, self._namespace, labels=self._members))
        current = active_set(fleet, sets)
        if names.DRAIN_FINALIZER in finalizers_of(fleet) and pulls.awaits_pull(fleet, sets):
            self._follow_the_pull(sets, must_count=must_count)
            return False
        self._has_started |= is_known_to_start(current) or not fleet["spec"].get("replicas")
        show_progress(f"{self._title}: {readiness.progress(fleet, current, sets)}")
        # Listing every server is costly, and pointless while the sets themselves report too few.
        if self._has_started and not must_count and not readiness.may_be_reached(fleet, sets):
            return False
        servers = self._client.list(GAMESERVERS, self._namespace, labels=self._members)
        self._found = readiness.assess(fleet, sets, servers)
        self._has_started |= any(map(has_started, readiness.servers_of(filter(None, [current]), servers)))
        if current and not self._has_started:
            self._try_the_build(current)
        return self._has_started and self._found.reached

    def _follow_the_pull(self, sets: list[GameServerSet], *, must_count: bool) -> None:
        if cause := pulls.reported_failure(self._fleet):
            lines = [
                f"{self._title} keeps its earlier build, because the new images cannot be pulled.",
                f"Why: {cause}",
            ]
            advice = "Mend the template or the registry. The rollout then goes on by itself."
            raise MusterError("\n".join([*lines, advice]), blockers=[cause])
        show_progress(f"{self._title}: {pulls.reported_progress(self._fleet) or 'the pull has not begun'}")
        if must_count:
            servers = self._client.list(GAMESERVERS, self._namespace, labels=self._members)
            self._found = readiness.assess(self._fleet, sets, servers)

    def _try_the_build(self, current: GameServerSet) -> None:
        events = server_warnings(self._client, self._namespace)
        if not self._failures:
            self._failures = StartFailures(frozenset(each["metadata"]["uid"] for each in events or ()))
        failures = self._failures
        failures.take_in(current, self._found.not_ready, events or (), trial_failed=self.trial.has_failed)
        # Without Events, the Fleet's own servers can crash unseen.
        if events is None or failures.causes or self._found.has_failures or not self._found.wanted:
            self.trial.advance()
        if self.trial.has_started:
            self._has_started = True
            self._remember_the_trial(current)
        elif failures.is_certain(trial_failed=self.trial.has_failed):
            raise self._cannot_start(failures)

    def _remember_the_trial(self, current: GameServerSet) -> None:
        with suppress(NotFoundError, RefusedError):  # The next wait then tries the build again.
            patch = {"metadata": {"annotations": {names.TRIED_ANNOTATION: "true"}}}
            self._client.patch(GAMESERVER_SETS, *key_of(current), patch)

    def _cannot_start(self, failures: StartFailures) -> MusterError:
        commonest = [f"{count} failed: {cause}" for cause, count in Counter(failures.causes.values()).most_common(2)]
        blockers = [self.trial.cause()] if self.trial.has_failed else commonest
        lines = [f"{self._title} is not ready, because no server of its template can start."]
        lines += [f"Why: {blocker}" for blocker in blockers]
        lines += [*self.trial.log_report(), "Mend the game or the template, and run again."]
        return MusterError("\n".join(lines), blockers=blockers)

    def timed_out(self) -> MusterError:
        found = self._found
        if found.reached and found.has_current_set:
            blockers = [f"no server of the template has been Ready yet; its trial: {self.trial.cause()}"]
        else:
            blockers = readiness.fleet_blockers(self._fleet, found, *evidence(self._client, self._namespace))
        progress = f"{len(found.ready)} of {found.wanted} servers are Ready and {len(found.in_use)} in use"
        message = f"{self._title} is not ready after wait_timeout: {progress}. Blocked by: {'; '.join(blockers)}."
        advice = "Mend the cause, or raise wait_timeout if the servers only need more time."
        return MusterError("\n".join([message, *self.trial.log_report(), advice]), blockers=blockers)

    def fleet_with_fresh_status(self) -> Fleet:
        """The next task will read the Fleet's status, which follows its servers a moment later."""
        fleet, serving = self._fleet, len(self._found.ready) + len(self._found.in_use)
        for _poll in polls_for(_STATUS_LAG_SECONDS):
            fleet = reread(self._client, FLEETS, fleet)
            if readiness.counted_as_serving(fleet) == serving == (dig(fleet, "status", "replicas") or 0):
                break
        return fleet
