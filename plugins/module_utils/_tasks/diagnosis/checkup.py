"""Private. The checks that the doctor and `muster status` share: all that need no Secret."""

from __future__ import annotations

import time
from dataclasses import dataclass

from ..._kube.client import Client
from ..._kube.missing import find_missing, find_missing_namespace
from ..._rules.diagnosis.control_planes import ControlPlane
from ..._rules.diagnosis.findings import (
    NOT_INSTALLED,
    Finding,
    Survey,
    diagnose_allocator,
    diagnose_control_plane,
    diagnose_name,
)
from ..._rules.diagnosis.namespaces import diagnose_namespace
from ..._rules.diagnosis.nodes import diagnose_empty_nodes
from ..._rules.kube.api_errors import NotInstalledError
from ..._rules.kube.missing import Missing
from ..._rules.kube.resources import FLEETS
from .survey import Surveyor

STUCK_AFTER_SECONDS = 300


@dataclass(frozen=True)
class Checkup:
    plane: ControlPlane
    surveys: list[Survey]
    findings: list[Finding]
    missing: Missing | None = None


def check_up(
    client: Client,
    surveyor: Surveyor,
    namespace: str | None,
    fleet: str | None = None,
    stuck_after: float = STUCK_AFTER_SECONDS,
) -> Checkup:
    try:
        surveys, findings = surveyor.namespaces(namespace, fleet), []
    except NotInstalledError:
        surveys, findings = [], [NOT_INSTALLED]
    plane, now = surveyor.control_plane(), time.time()
    findings += diagnose_control_plane(plane)
    findings += diagnose_allocator(surveyor.allocator_leases(plane), now)
    for survey in surveys:
        findings += diagnose_namespace(survey, now, stuck_after)
    if namespace is None and fleet is None:
        findings += diagnose_empty_nodes(surveys, now - stuck_after)
    missing = None
    if not any(survey.fleets for survey in surveys):
        missing = find_missing(client, FLEETS, namespace, fleet) if fleet else find_missing_namespace(client, namespace)
    return Checkup(plane, surveys, [*findings, diagnose_name(missing)] if missing else findings, missing)
