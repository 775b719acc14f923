"""What the panel in Locust's web page says. `panel.html` asks for it every second, and shows it as text."""

import time
from typing import TypedDict

from gevent.lock import RLock

from muster.loadtest.audit.findings import Verdict
from muster.loadtest.calls.caller import Caller
from muster.loadtest.reports.format import Report
from muster.loadtest.reports.text import Row, calls_row, lines_of, rows_of, title_of
from muster.loadtest.running.auditor import Auditor
from muster.loadtest.running.progress import Progress

# The live audit takes one part in this many of the time, however many look at it.
_REST_FACTOR = 50
# One slow reading must not freeze the panel.
_LONGEST_REST_SECONDS = 30
_LISTED = 3


class Content(TypedDict):
    tone: str
    title: str
    rows: list[Row]
    has_report: bool


class Panel:
    def __init__(self, auditor: Auditor, caller: Caller | None) -> None:
        """`caller` is there if this process makes the calls too."""
        self._auditor = auditor
        self._caller = caller
        self._last: tuple[str, float, Content] | None = None
        self._lock = RLock()

    def content(self) -> Content:
        auditor = self._auditor
        if (run := auditor.run_id) and (live := self._live(run)):
            return live
        if auditor.report:
            return _concluded(auditor.report)
        title = f"The run could not start. {auditor.problem}" if auditor.problem else "No run has been audited yet."
        return Content(tone=Verdict.FAILED if auditor.problem else "idle", title=title, rows=[], has_report=False)

    def _live(self, run: str) -> Content | None:
        with self._lock:
            if not self._last or self._last[0] != run or time.monotonic() >= self._last[1]:
                if self._caller:
                    self._caller.report()
                began = time.monotonic()
                if not (progress := self._auditor.progress()):
                    return None
                rest = min(_REST_FACTOR * (time.monotonic() - began), _LONGEST_REST_SECONDS)
                self._last = run, time.monotonic() + rest, _running(progress)
            return self._last[2]


def _concluded(report: Report) -> Content:
    is_warned = report["warnings"] and report["verdict"] == Verdict.PASSED
    tone = "warned" if is_warned else report["verdict"]
    return Content(tone=tone, title=title_of(report), rows=rows_of(report), has_report=True)


def _running(progress: Progress) -> Content:
    rows = [Row("servers", f"{progress.matches_started} matches started")]
    if any(progress.calls.values()):
        rows.insert(0, calls_row(progress.calls))
    failures = 0
    for line in lines_of(progress.checks):
        if line.name in progress.postponed:
            rows.append(Row("at end", line.statement))
        elif line.verdict is not Verdict.SKIPPED or line.reason:
            failures += line.count
            mark = "FAILED" if line.count else "skipped" if line.reason else "so far"
            rows += [Row(mark, line.statement), *(Row("", detail) for detail in line.first(_LISTED))]
    title = f"Running: the audit has found {'a violation' if failures else 'nothing so far'}"
    return Content(tone=Verdict.FAILED if failures else "running", title=title, rows=rows, has_report=False)
