"""`control_plane_monitoring`: what is installed for Prometheus and Grafana."""

from __future__ import annotations

import re
from typing import TypedDict

from ...errors import InvalidError
from ...fields import as_mapping, shown
from ...kube.syntax import check_annotations
from .values import read_labels, read_switch

_FIELD = "monitoring"
_DURATION = re.compile(r"(?=.*[1-9])([0-9]+h)?([0-9]+m)?([0-9]+s)?([0-9]+ms)?")


class MonitoringSettings(TypedDict):
    scrape_annotations: bool
    service_monitors: bool
    alert_rules: bool
    interval: str
    labels: dict[str, str]
    dashboard: bool
    dashboard_labels: dict[str, str]
    dashboard_annotations: dict[str, str]


def read_monitoring(value: object) -> MonitoringSettings:
    given = as_mapping(value, _FIELD)
    interval = str(given.get("interval") or "30s")
    if not _DURATION.fullmatch(interval):
        raise InvalidError(f"{_FIELD}.interval", f"{shown(interval)} is not a duration, such as 30s or 1m")
    return {
        "scrape_annotations": read_switch(given, "scrape_annotations", _FIELD, default=True),
        "service_monitors": read_switch(given, "service_monitors", _FIELD),
        "alert_rules": read_switch(given, "alert_rules", _FIELD),
        "interval": interval,
        "labels": read_labels(given.get("labels"), f"{_FIELD}.labels"),
        "dashboard": read_switch(given, "dashboard", _FIELD),
        "dashboard_labels": read_labels(given.get("dashboard_labels"), f"{_FIELD}.dashboard_labels"),
        "dashboard_annotations": check_annotations(
            given.get("dashboard_annotations"), f"{_FIELD}.dashboard_annotations"
        ),
    }
