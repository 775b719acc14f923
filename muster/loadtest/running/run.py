"""One run, on the side that audits: it records the fleet, plays the scenario's part, and makes the report."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from uuid import uuid4

import gevent
from gevent.event import Event
from gevent.pool import Group

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ForbiddenError,
    NotInstalledError,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    key_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATIONS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._tasks.autoscaling.autoscaled_fleets import autoscalers_of
from muster.loadtest.audit.timeline import allocations_in
from muster.loadtest.audit.verdict import audit
from muster.loadtest.calls.call_log import Collector
from muster.loadtest.plan import plan_for
from muster.loadtest.recording.cluster import FleetReader
from muster.loadtest.recording.evidence import TICKET_ANNOTATION, Evidence
from muster.loadtest.recording.fleet_total import TotalReader
from muster.loadtest.recording.recorder import Recorder
from muster.loadtest.reports.data import RunFacts, build_report
from muster.loadtest.reports.format import Report
from muster.loadtest.running.fleet_changes import FleetChange
from muster.loadtest.running.games import Games
from muster.loadtest.settings import Settings

# A controller that wrongly removes the last server handed out needs a moment to do it.
_SETTLE_SECONDS = 1
_POLL_SECONDS = 0.1


class Run:
    def __init__(self, settings: Settings, workers: Collection[str] = ()) -> None:
        """Checks the settings against the cluster, and changes nothing."""
        self.id = uuid4().hex[:12]
        self.collector = Collector(self.id, workers)
        self._settings = settings
        self._workers = len(workers)
        self._reader = FleetReader(
            settings.fleet, settings.namespace, kubeconfig=settings.kubeconfig, context=settings.context
        )
        self._fleet = self._reader.require_fleet()
        self.plan = plan_for(settings, self._fleet)
        self._refuse_obstacles()
        expectations = settings.expectations
        self._games = Games(self._reader, self.id, settings.hold_seconds, settings.reuse_percent)
        playing = expectations.ends_matches or settings.end_matches
        listeners = [self._notice, self._games.notice] if playing else [self._notice]
        self._recorder = Recorder(self._reader, self.plan.seats, listeners)
        # If others allocate too, the Fleet's total never settles, so it is not checked.
        self._total = TotalReader(self._reader, 0 if expectations.other_callers else expectations.total_grace)
        self._first_allocation = Event()
        self._directing = Group()
        self._marks: list[tuple[float, str]] = []
        self._unfinished = ""
        self._started = time.time()

    def start(self, reachable_workers: Callable[[], Collection[str]], when_over: Callable[[], None]) -> None:
        """`when_over` is called if the scenario has an end of its own, and reaches it."""
        self._recorder.start()
        try:
            self._total.start(self._recorder.servers)
        except BaseException:
            self._recorder.stop()
            raise
        if self._settings.takes("calls"):
            self._directing.spawn(self._await_burst, reachable_workers, when_over)
        elif self._settings.takes("change_after"):
            self._directing.spawn(self._change_fleet, when_over)

    def stop_directing(self) -> None:
        self._directing.kill()

    def conclude(self) -> Report:
        """Audit the run and return its report. Call this after the last calls have been collected."""
        ended = time.time()
        mishaps = [*self.collector.mishaps(), *self._games.finish(), *filter(None, [self._unfinished])]
        gevent.sleep(_SETTLE_SECONDS)
        windows, gaps = self._recorder.finish()
        total = self._total.finish(sum(map(allocations_in, windows)))
        evidence = Evidence(
            calls=self.collector.calls(),
            windows=windows,
            missing_calls=self.collector.missing(),
            missing_changes=gaps,
            unfit_nodes=self._recorder.unfit_nodes,
            ended=frozenset(self._games.ended),
            total=total,
            mishaps=mishaps + self._total.mishaps,
        )
        span = timestamp(self._started), timestamp(ended)
        facts = RunFacts(self.id, *span, self._workers, self.collector.unsent(), self._marks)
        return build_report(audit(evidence, self._settings.expectations), evidence, self._settings, self.plan, facts)

    def clean_up(self) -> list[str]:
        """End the run's matches if --end-matches asks for it, and return any problems."""
        return self._games.shut_down_all() if self._settings.end_matches else []

    def _refuse_obstacles(self) -> None:
        if self._settings.door == "kubernetes":
            try:
                self._reader.request("GET", f"/apis/{ALLOCATIONS.api_version}")
            except NotInstalledError:
                raise InvalidError("--door", "the cluster does not serve GameServerAllocation") from None
        if self._settings.takes("scale_to"):
            with suppress(ForbiddenError):
                for autoscaler in autoscalers_of(self._reader, key_of(self._fleet)):
                    name = autoscaler["metadata"]["name"]
                    raise InvalidError("--fleet", f"the autoscaler {name} would undo a scale-down")

    def _notice(self, server: GameServer) -> None:
        if annotations_of(server).get(TICKET_ANNOTATION, "").startswith(f"{self.id}-"):
            self._first_allocation.set()

    def _await_burst(self, reachable: Callable[[], Collection[str]], when_over: Callable[[], None]) -> None:
        while self.collector.busy_workers().intersection(reachable()):
            gevent.sleep(_POLL_SECONDS)
        when_over()

    def _change_fleet(self, when_over: Callable[[], None]) -> None:
        settings, change = self._settings, FleetChange(self._reader, self._fleet, self._recorder.servers)
        what = "scale-down" if settings.takes("scale_to") else "rollout"
        self._unfinished = f"the {what} had not begun when the run ended"
        # Wait for the load. If it never arrives, the fleet should not lose its servers for nothing.
        self._first_allocation.wait()
        gevent.sleep(settings.change_after)
        self._unfinished = f"the {what} had not finished when the run ended"
        self._marks.append((time.monotonic(), f"{what} begins"))
        try:
            if settings.takes("scale_to"):
                change.scale_down(settings.scale_to, settings.scale_seconds)
            else:
                change.roll_out(self.id)
        except MusterError as error:
            self._unfinished = f"the {what} could not be made: {error}"
        else:
            self._unfinished = ""
            self._marks.append((time.monotonic(), f"{what} ends"))
            gevent.sleep(_SETTLE_SECONDS)
        when_over()
