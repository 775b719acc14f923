"""Private. The work of the cluster_info module: survey the cluster, and ask the rules what is wrong."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import asdict
from typing import TypedDict

from ..._kube.client import Client
from ..._rules.diagnosis.certificates import SKIPPED, diagnose_secret
from ..._rules.diagnosis.findings import diagnose_rights, errors_first, is_healthy
from ..._rules.diagnosis.policies import diagnose_policy
from ..._rules.kube.printable import printable
from ..._rules.kube.syntax import check_namespace
from ..._rules.servers.states import state_of
from ..results import Result
from ..runner import Module, require_range
from .certificates import expiries
from .checkup import check_up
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
    checkup = check_up(client, surveyor, namespace, stuck_after=params["stuck_after"])
    plane, surveys, findings = checkup.plane, checkup.surveys, list(checkup.findings)
    if checkup.missing:
        module.warn(str(checkup.missing))
    secrets = surveyor.secrets(plane.namespace, surveys)
    for policy in surveyor.policy_secrets(namespace, plane):
        findings += diagnose_policy(policy, plane.namespace or "")
        secrets += [each for each in policy.found or () if each not in secrets]
    try:
        for secret in secrets:
            findings += diagnose_secret(secret, time.time(), params["certificate_days"], expiries)
    except ImportError:
        findings.append(SKIPPED)
    findings += diagnose_rights(surveyor.unread)
    return {
        "changed": False,
        "kubernetes_version": printable(client.request("GET", "/version")["gitVersion"]),
        "control_plane": asdict(plane) | {"version": plane.version and printable(plane.version)},
        "fleets": sum(len(survey.fleets) for survey in surveys),
        "states": dict(Counter(state_of(server) for survey in surveys for server in survey.servers)),
        "healthy": is_healthy(findings),
        "findings": [finding.shown for finding in errors_first(findings)],
    }
