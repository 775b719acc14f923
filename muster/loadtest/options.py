"""The options that the harness adds to Locust's."""

from typing import TYPE_CHECKING

from muster.loadtest.recording.evidence import Expectations
from muster.loadtest.scenarios import Scenario
from muster.sandbox.faults.request import Kind

# Importing Locust patches the standard library, which the readers of this file do not all want.
if TYPE_CHECKING:
    from locust.argument_parser import LocustArgumentParser

DOORS = ("rest", "grpc", "kubernetes")
REPORTS = ("audit_report", "junit_report", "html_report")
# These name files, programs or credentials on this machine, which a visitor of the web form must not choose.
_PATHS = ("kubeconfig", "context", "allocator_ca", "client_cert", "client_key", "baseline", *REPORTS)
LOCAL = (*_PATHS, "command", "dry_run")

COMMON: dict[str, str | float | bool] = {
    "fleet": "",
    "namespace": "",
    "door": DOORS[0],
    "end_matches": False,
    "match_seconds": float(Expectations.match_seconds),
    "ready_grace": float(Expectations.ready_grace),
    "total_grace": float(Expectations.total_grace),
    # Thresholds are text, so that an empty one can mean that there is no limit.
    "max_p50_ms": "",
    "max_p99_ms": "",
    "min_rate": "",
    "max_failed_percent": "0",
    "max_refused_percent": "",
    "tolerance_percent": 20.0,
    "tolerance_ms": 10.0,
    "tolerance_points": 1.0,
    "fault": "",
    "fault_after": 2.0,
    "fault_seconds": 5.0,
    "fault_replies": 1,
    "fault_delay": 2.0,
    **dict.fromkeys(_PATHS, ""),
    "dry_run": False,
}

_HELP = {
    "fleet": ("NAME", "The fleet to allocate from. Give it one that no player needs."),
    "namespace": ("NAME", "The fleet's namespace. Default: that of the kubeconfig's context."),
    "door": ("DOOR", "rest or grpc, at --host; or kubernetes, which creates GameServerAllocations."),
    "pause": ("SECONDS", "How long each user waits between two calls."),
    "rate": ("N", "Calls a second over all workers, whatever the users and however slow the answers."),
    "calls": ("N", "Calls in the burst, over all workers. 0: one for each Ready server."),
    "start_rate": ("N", "The calls a second of the first step. The rate doubles until a step misses a threshold."),
    "max_rate": ("N", "The highest rate to try."),
    "step_seconds": ("SECONDS", "How long each rate must hold."),
    "precision_percent": ("PERCENT", "The search ends when a rate that did not hold is this close to one that did."),
    "command": ("COMMAND", "Start this program once the audit is watching, and end the run when it exits."),
    "connections": ("N", "The most calls that one process has in flight. Waiting for one counts as latency."),
    "hold_seconds": ("SECONDS", "The test ends each of its matches after this long. 0: it ends none."),
    "reuse_percent": ("PERCENT", "How many of those servers turn Ready again. The rest shut down."),
    "seats": ("NAME", "The list or counter that holds a server's seats. Default: the template's only one."),
    "change_after": ("SECONDS", "The time from the first allocation until the fleet is changed."),
    "scale_to": ("N", "The size to scale the fleet down to. It keeps that size afterwards."),
    "scale_seconds": ("SECONDS", "The scale-down is spread over this long, in steps. 0: one step."),
    "end_matches": (None, "After the audit, shut down the servers that this run holds. Otherwise they stay Allocated."),
    "other_callers": (None, "Others allocate from the fleet during the run."),
    "shared_servers": (None, "Your matchmaker gives a server to several callers on purpose."),
    "match_seconds": ("SECONDS", "The shortest time after which a game ends by itself. 0: none does."),
    "ready_grace": ("SECONDS", "How long the allocator may take to learn of a Ready server."),
    "total_grace": ("SECONDS", "How long the Fleet's total may take to count the last allocation. 0: do not check."),
    "max_p50_ms": ("MS", "Fail if the median latency of allocations is higher."),
    "max_p99_ms": ("MS", "Fail if their 99th percentile is higher."),
    "min_rate": ("N", "Fail if there were fewer allocations a second."),
    "max_failed_percent": ("PERCENT", "Fail if more of the calls ended in an error."),
    "max_refused_percent": ("PERCENT", "Fail if more of the calls were refused for lack of capacity."),
    "baseline": ("FILE", "Fail if the run is worse than this one, which --audit-report wrote."),
    "tolerance_percent": (
        "PERCENT",
        "How much higher than the baseline's a latency may be, and how much lower a rate.",
    ),
    "tolerance_ms": ("MS", "A latency may always be this much higher than the baseline's."),
    "tolerance_points": ("POINTS", "By how many percentage points the shares of failed and refused calls may rise."),
    "fault": ("KIND", f"Cause a fault in the sandbox that MUSTER_SANDBOX names: {', '.join(Kind)}."),
    "fault_after": ("SECONDS", "The time from the first allocation until the fault."),
    "fault_seconds": ("SECONDS", "How long the fault lasts."),
    "fault_replies": ("N", "How many replies reply-lost loses."),
    "fault_delay": ("SECONDS", "What api-slow adds to each call from the control plane to the API server."),
    "kubeconfig": ("FILE", "The cluster. Default: K8S_AUTH_KUBECONFIG, then KUBECONFIG, then ~/.kube/config."),
    "context": ("NAME", "The kubeconfig's context. Default: K8S_AUTH_CONTEXT, then its current one."),
    "allocator_ca": ("FILE", "The issuer of the allocator's certificate. Default: the public authorities."),
    "client_cert": ("FILE", "A client certificate, for an allocator that asks for mTLS."),
    "client_key": ("FILE", "Its private key, unless that file holds it too."),
    "audit_report": ("FILE", "Write the report to this file, as JSON."),
    "junit_report": ("FILE", "Write the checks and thresholds to this file, as JUnit XML."),
    "html_report": ("FILE", "Write the report to this file, as one page with charts."),
    "dry_run": (None, "Check the options and exit, without reaching the cluster."),
}


def flag_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def defaults_of(scenario: Scenario) -> dict[str, object]:
    defaults = {**COMMON, **scenario.defaults, **scenario.options}
    return {key: defaults[key] for key in _HELP if key in defaults and key not in scenario.without}


def add_options(parser: "LocustArgumentParser", scenario: Scenario) -> None:
    """Locust's parser also reads the options from its configuration files, and shows them in its web form."""
    for key, default in defaults_of(scenario).items():
        metavar, text = _HELP[key]
        kind = {"type": type(default), "metavar": metavar} if metavar else {"action": "store_true"}
        parser.add_argument(
            flag_of(key),
            env_var=f"LOCUST_{key.upper()}",
            help=f"{text} Default: {default}." if default else text,
            default=default,
            is_required=key == "fleet",
            include_in_web_ui=key not in LOCAL,
            **kind,
        )
