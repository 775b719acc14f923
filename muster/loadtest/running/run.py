"""One run, on the side that audits: it records the fleet, plays the scenario's part, and makes the report."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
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
from muster.loadtest.calls.caller import StepMessage, log
from muster.loadtest.plan import plan_for
from muster.loadtest.recording.cluster import FleetReader
from muster.loadtest.recording.evidence import TICKET_ANNOTATION, Evidence, FleetTotal, Window
from muster.loadtest.recording.fleet_total import TotalReader
from muster.loadtest.recording.recorder import Recorder
from muster.loadtest.reports.baseline import Baseline, require_comparable
from muster.loadtest.reports.data import RunFacts, build_report, load_in
from muster.loadtest.reports.format import Report
from muster.loadtest.running.command import run_command
from muster.loadtest.running.fault import RunFault
from muster.loadtest.running.fleet_changes import FleetChange
from muster.loadtest.running.games import Games
from muster.loadtest.running.progress import Progress, progress_of
from muster.loadtest.running.search import Search
from muster.loadtest.settings import Settings

# A controller that wrongly removes the last server handed out needs a moment to do it.
_SETTLE_SECONDS = 1
_POLL_SECONDS = 0.1


class Run:
    def __init__(self, settings: Settings, baseline: Baseline | None = None, workers: Collection[str] = ()) -> None:
        """Checks the settings against the cluster, and changes nothing."""
        self.id = uuid4().hex[:12]
        self.collector = Collector(self.id, workers)
        self._settings = settings
        self._workers = len(workers)
        self._reader = FleetReader(
            settings.fleet, settings.namespace, kubeconfig=settings.kubeconfig, context=settings.context
        )
        self._fault = RunFault(settings.fault, self._reader.host, settings.hosts) if settings.fault else None
        self._fleet = self._reader.require_fleet()
        self.plan = plan_for(settings, self._fleet)
        self._baseline = baseline
        if baseline:
            require_comparable(baseline, load_in(settings, self.plan))
        self._refuse_obstacles()
        expectations = settings.expectations
        self._games = Games(self._reader, self.id, settings.hold_seconds, settings.reuse_percent)
        playing = expectations.ends_matches or settings.end_matches
        listeners = [self._notice, self._games.notice] if playing else [self._notice]
        self._recorder = Recorder(self._reader, self.plan.seats, listeners)
        # If others allocate too, the Fleet's total never settles, so it is not checked.
        self._total = TotalReader(self._reader, 0 if expectations.other_callers else expectations.total_grace)
        self._first_allocation = Event()
        self._directing, self._harming = Group(), Group()
        self._search = Search(settings, self.collector, self._recorder, self._games) if settings.is_search else None
        self._opened = self._stopped = time.monotonic()
        self._marks: list[tuple[float, str]] = []
        self._unfinished = ""
        self._started = time.time()

    def prepare(self) -> None:
        """Do what is slow, before Locust starts to count --run-time. A second call costs nothing."""
        if self._fault:
            self._fault.prepare()

    def start(
        self,
        reachable_workers: Callable[[], Collection[str]],
        announce: Callable[[StepMessage], None],
        when_over: Callable[[], None],
    ) -> None:
        """`when_over` is called if the scenario has an end of its own, and reaches it."""
        settings = self._settings
        self.prepare()
        self._recorder.start()
        try:
            # A load that is already running shows itself in this time.
            gevent.sleep(_SETTLE_SECONDS if settings.takes("command") and not settings.command else 0)
            self._total.start(self._recorder.servers, self._first_allocation.is_set)
        except BaseException:
            self._recorder.stop()
            raise
        self._opened = time.monotonic()
        if settings.expectations.external:
            log.info("The audit is watching %s/%s.", self.plan.namespace, settings.fleet)
        if self._fault:
            self._harming.spawn(self._fault.play, self._fleet, self._first_allocation)
        if self._search:
            self._directing.spawn(self._lead_search, self._search, reachable_workers, announce, when_over)
        elif settings.command:
            self._directing.spawn(self._run_command, when_over)
        elif settings.takes("calls"):
            self._directing.spawn(self._await_burst, reachable_workers, when_over)
        elif self._settings.takes("change_after"):
            self._directing.spawn(self._change_fleet, when_over)

    def stop_directing(self) -> None:
        self._stopped = time.monotonic()
        if self._fault:
            self._fault.stop()
        self._directing.kill()

    def progress(self) -> Progress:
        self._recorder.confirm_quiet()
        windows, ended = self._recorder.windows(), frozenset(self._games.ended | self._games.ending)

        def so_far() -> Progress:
            evidence = Evidence(self.collector.calls(), windows, missing_calls=["the run goes on"], ended=ended)
            return progress_of(evidence, self._settings)

        # In a greenlet, a long audit would hold up this process's calls and show in their latency.
        found: Progress = gevent.get_hub().threadpool.apply(so_far)
        return found

    def conclude(self) -> Report:
        """Audit the run and return its report. Call this after the last calls have been collected."""
        ended = time.time()
        mishaps = [*self.collector.mishaps(), *self._games.finish(), *filter(None, [self._unfinished])]
        self._harming.join()
        gevent.sleep(_SETTLE_SECONDS)
        windows, gaps, total = self._finish_recording()
        calls, fault, search = self.collector.calls(), self._fault, self._search
        mishaps += fault.mishaps(list(calls.values()), windows) if fault else []
        mishaps += [search.unfinished] if search and search.unfinished else []
        evidence = Evidence(
            calls=calls,
            windows=windows,
            missing_calls=self.collector.missing(),
            missing_changes=gaps,
            unfit_nodes=self._recorder.unfit_nodes,
            ended=frozenset(self._games.ended),
            total=total,
            began_late=self._total.began_late,
            mishaps=mishaps + self._total.mishaps,
            damage=fault.damage if fault else None,
        )
        facts = RunFacts(
            id=self.id,
            started=timestamp(self._started),
            ended=timestamp(ended),
            workers=self._workers,
            unsent=self.collector.unsent(),
            marks=[*self._marks, *(fault.marks if fault else ()), *(search.marks if search else ())],
            span=(self._opened, self._stopped),
            steps=search.steps if search else (),
            fault_onset=fault.onset if fault else None,
            fault_outcome=fault.outcome if fault else None,
        )
        result = audit(evidence, self._settings.expectations)
        return build_report(result, evidence, self._settings, self.plan, facts, self._baseline)

    def clean_up(self) -> list[str]:
        """End the run's matches if --end-matches asks for it, and return any problems."""
        return self._games.shut_down_all() if self._settings.end_matches else []

    def _finish_recording(self) -> tuple[list[Window], list[str], FleetTotal | None]:
        if not self._settings.expectations.external:
            windows, gaps = self._recorder.finish()
            return windows, gaps, self._total.finish(sum(map(allocations_in, windows)))
        # This load may go on. So the total is read between two counts, and must lie between them.
        counted = sum(map(allocations_in, self._recorder.windows()))
        total = self._total.finish(counted)
        windows, gaps = self._recorder.finish()
        return windows, gaps, replace(total, late=sum(map(allocations_in, windows)) - counted) if total else None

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
        if not self._settings.expectations.external:
            if annotations_of(server).get(TICKET_ANNOTATION, "").startswith(f"{self.id}-"):
                self._first_allocation.set()
        elif self._recorder.has_seen_allocation():
            self._first_allocation.set()

    def _run_command(self, when_over: Callable[[], None]) -> None:
        self._unfinished = run_command(self._settings.command)
        when_over()

    def _lead_search(
        self,
        search: Search,
        reachable: Callable[[], Collection[str]],
        announce: Callable[[StepMessage], None],
        when_over: Callable[[], None],
    ) -> None:
        search.lead(reachable, announce)
        when_over()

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
