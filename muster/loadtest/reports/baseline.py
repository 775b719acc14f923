"""Reads a stored report, and compares a run's figures with it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.fields import shown
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from muster.loadtest.audit.findings import Verdict
from muster.loadtest.options import flag_of
from muster.loadtest.reports.format import FORMAT, VERSION, ComparedFigure, Comparison
from muster.loadtest.settings import Settings, Tolerance
from muster.loadtest.thresholds import THRESHOLDS

_MOST_BYTES = 16 * 1024 * 1024
# These steer a capacity search, and do not change the rate that it should find.
_STEERING = frozenset({"start_rate", "max_rate", "precision_percent"})


@dataclass(frozen=True)
class Baseline:
    run: str
    started: str
    load: Mapping[str, object]
    """What made its load, by the name under which the user sets it."""
    figures: Mapping[str, float]
    """By the name of the threshold that bounds the same figure."""


def read_baseline(path: Path) -> Baseline:
    try:
        with path.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise _refusal(f"{path} is larger than any report")
        report = json.loads(content)
    except OSError as error:
        raise _refusal(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise _refusal(f"{path} is not JSON ({error}); name a file that --audit-report wrote") from None
    if dig(report, "format") != FORMAT:
        raise _refusal(f"{path} is not a load test's report; name a file that --audit-report wrote")
    if (version := dig(report, "version")) != VERSION:
        raise _refusal(f"{path} has version {shown(version)}, and this release reads only the number {VERSION}")
    if _text(report, "verdict") == Verdict.INCONCLUSIVE:
        raise _refusal(f"the run in {path} was inconclusive, so its figures prove nothing; store another")
    name, limits = _text(report, "scenario", "name"), _mapping(report, "thresholds")
    load = load_of(
        name,
        _text(report, "target", "door"),
        _mapping(report, "scenario", "options"),
        {key: dig(limits, key, "limit") for key in limits},
        _mapping(report, "fault", "options") if dig(report, "fault") else {},
        dig(report, "run", "users"),
    )
    if not (figures := _figures(report, name)):
        raise _refusal(f"the run in {path} measured nothing to compare with; store another")
    return Baseline(_text(report, "run", "id"), _text(report, "run", "started"), load, figures)


def load_of(
    scenario: str,
    door: str,
    options: Mapping[str, object],
    limits: Mapping[str, object],
    fault: Mapping[str, object],
    users: object,
) -> dict[str, object]:
    """What two runs must share. The fleet's name and the cluster may differ, since comparing them is the point."""
    given = {"door": door, "users": users, **options, **fault}
    if scenario == "capacity":
        given |= {name: limit for name, limit in limits.items() if name != "min_rate"}
    return {"the scenario": scenario} | {flag_of(key): value for key, value in given.items() if key not in _STEERING}


def require_comparable(baseline: Baseline, load: Mapping[str, object]) -> None:
    for name in {**load, **baseline.load}:
        then, now = baseline.load.get(name), load.get(name)
        # The first release did not store the number of users.
        if then != now and not (name == "--users" and None in (then, now)):
            raise _refusal(
                f"cannot be compared with this run: {name} was {_said(then)} there, and is {_said(now)} here"
            )


def compare(baseline: Baseline, figures: Mapping[str, float | None], settings: Settings) -> Comparison:
    compared = {}
    for name, before in baseline.figures.items():
        value, limit = figures[name], _limit(name, before, settings.tolerance)
        verdict = THRESHOLDS[name].verdict(value, limit)
        compared[name] = ComparedFigure(verdict=verdict.value, limit=limit, value=value, baseline=before)
    tolerance = dict(vars(settings.tolerance))
    return Comparison(run=baseline.run, started=baseline.started, tolerance=tolerance, figures=compared)


def _limit(name: str, before: float, tolerance: Tolerance) -> float:
    threshold, margin = THRESHOLDS[name], before * tolerance.percent / 100
    if threshold.is_floor:
        return max(before - margin, 0)
    return before + (tolerance.points if threshold.unit == "%" else max(margin, tolerance.ms))


def _figures(report: object, scenario: str) -> dict[str, float]:
    places = {name: ("performance", *threshold.figure) for name, threshold in THRESHOLDS.items()}
    if scenario == "capacity":
        # Its other figures mix all the rates that it tried.
        places = {"min_rate": ("capacity", "rate")}
    found = {}
    for name, place in places.items():
        # A report has null for what was not measured. A field that is gone would silently not be compared.
        if place[-1] not in _mapping(report, *place[:-1]):
            raise _refusal(f"{'.'.join(place)} is missing")
        if (value := dig(report, *place)) is None:
            continue
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e15:
            raise _refusal(f"{'.'.join(place)} must be a number from 0, and is {shown(value)}")
        found[name] = float(value)
    return found


def _text(report: object, *place: str) -> str:
    if not isinstance(value := dig(report, *place), str):
        raise _refusal(f"{'.'.join(place)} is missing, or is not text")
    return value


def _mapping(report: object, *place: str) -> dict[str, object]:
    if not isinstance(value := dig(report, *place), dict):
        raise _refusal(f"{'.'.join(place)} is missing, or is not an object")
    return value


def _said(value: object) -> str:
    return "not set" if value is None else f"{value:g}" if isinstance(value, float) else shown(value)


def _refusal(problem: str) -> InvalidError:
    return InvalidError("--baseline", problem)
