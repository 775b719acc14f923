"""Private. The work of the cluster_info module: survey the cluster, and ask the rules what is wrong."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import asdict
from typing import TypedDict

from ..._kube.client import Client
from ..._rules.diagnosis.certificates import SKIPPED, diagnose_secret
from ..._rules.diagnosis.findings import (
    ERROR,
    NOT_INSTALLED,
    Finding,
    diagnose_control_plane,
    diagnose_namespace,
    diagnose_rights,
)
from ..._rules.diagnosis.policies import diagnose_policy
from ..._rules.kube.api_errors import NotInstalledError
from ..._rules.kube.printable import printable
from ..._rules.kube.syntax import check_namespace
from ..._rules.servers.states import state_of
from ..results import Result
from ..runner import Module, require_range
from .certificates import expiries
from .survey import Surveyor


class ExamineOptions(TypedDict):
    namespace: str | None
    stuck_after: int
    certificate_days: int


class ClusterReport(Result):
    kubernetes_version: str
    control_plane: dict[str, str | bool | None]
    fleets: int
    states: dict[str, int]
    healthy: bool
    findings: list[dict[str, str]]


def examine_cluster(module: Module[ExamineOptions], client: Client) -> ClusterReport:
    params, surveyor = module.params, Surveyor(client)
    require_range(params, "stuck_after", 0, 604_800)
    require_range(params, "certificate_days", 0, 36_500)
    namespace = None if params["namespace"] is None else check_namespace(params["namespace"])
    plane = surveyor.control_plane()
    findings = list(diagnose_control_plane(plane))
    try:
        surveys = surveyor.namespaces(namespace)
    except NotInstalledError:
        surveys = []
        findings.append(NOT_INSTALLED)
    now = time.time()
    for survey in surveys:
        findings += diagnose_namespace(survey, now, params["stuck_after"])
    secrets = surveyor.secrets(plane.namespace, surveys)
    for policy in surveyor.policy_secrets(namespace, plane):
        findings += diagnose_policy(policy, plane.namespace or "")
        secrets += [each for each in policy.found or () if each not in secrets]
    try:
        for secret in secrets:
            findings += diagnose_secret(secret, now, params["certificate_days"], expiries)
    except ImportError:
        findings.append(SKIPPED)
    findings += diagnose_rights(surveyor.unread)
    return {
        "changed": False,
        "kubernetes_version": printable(client.request("GET", "/version")["gitVersion"]),
        "control_plane": asdict(plane) | {"version": plane.version and printable(plane.version)},
        "fleets": sum(len(survey.fleets) for survey in surveys),
        "states": dict(Counter(state_of(server) for survey in surveys for server in survey.servers)),
        "healthy": all(finding.severity != ERROR for finding in findings),
        "findings": [_shown(finding) for finding in sorted(findings, key=lambda each: each.severity != ERROR)],
    }


def _shown(finding: Finding) -> dict[str, str]:
    """A finding quotes the cluster, and is meant to be printed."""
    return {name: printable(text) for name, text in asdict(finding).items()}
