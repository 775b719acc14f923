"""The report as one HTML page, which loads nothing and runs no script."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from muster.loadtest.audit.findings import Verdict
from muster.loadtest.options import flag_of
from muster.loadtest.reports import charts
from muster.loadtest.reports.figures import ANSWERS, STATE_GROUPS
from muster.loadtest.reports.format import CallsPoint, Report, ServersPoint
from muster.loadtest.reports.text import baseline_lines, check_lines, knows_no_calls, number, threshold_lines

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"number": number, "flag": flag_of, "zip": zip}


def as_html(report: Report) -> str:
    checks, thresholds = check_lines(report), threshold_lines(report)
    compared = baseline_lines(report)
    seconds = [point["second"] for point in report["series"]["calls"]]
    return _TEMPLATES.get_template("page.html.j2").render(
        report=report,
        checks=checks,
        thresholds=thresholds,
        compared=compared,
        knows_no_calls=knows_no_calls(report),
        failures=[line for line in checks + thresholds + compared if line.verdict is Verdict.FAILED],
        charts=_charts(**report["series"]) if seconds else {},
        events=[(charts.x_of(event["second"], seconds), event["message"]) for event in report["events"] if seconds],
        frame=charts,
    )


def _charts(calls: list[CallsPoint], servers: list[ServersPoint]) -> dict[str, charts.Chart]:
    return {
        "throughput": charts.stacked(*_columns(calls, "per_second", ANSWERS)),
        "latency": charts.lines(*_columns(calls, "latency_ms", ("p99", "p50"))),
        "fleet": charts.stacked(*_columns(servers, "states", STATE_GROUPS), whole=True),
    }


def _columns(
    points: Sequence[CallsPoint | ServersPoint], section: str, names: tuple[str, ...]
) -> tuple[list[float], dict[str, charts.Values]]:
    seconds = [point["second"] for point in points]
    return seconds, {name: [dig(point, section, name) for point in points] for name in names}
