"""The settings that Agones' chart passes to its services as environment variables."""

from __future__ import annotations

import re

from ...kube.shapes.pods import Variable
from .findings import Findings, Leave, carry
from .installation import SDK_ACCOUNT, Installation, Part

_STATUS_CODES = (400, 401, 403, 404, 409, 429, 500, 501, 503, 504)
_LOG_LEVELS = {"trace": "debug", "warn": "warning", "fatal": "error", "panic": "error"} | {
    level: level for level in ("debug", "info", "warning", "error")
}
_GATES_ON = ("CountsAndLists", "FleetAutoscaleRequestMetaData", "ScheduledAutoscaler", "SidecarContainers")

# These are carried by a rule of their own, or only wire Agones' parts together.
_HANDLED = re.compile(
    r"(MIN|MAX|HTTP|GRPC|WEBHOOK)_PORT|ADDITIONAL_PORT_RANGES|FEATURE_GATES|LOG_(LEVEL|DIR)|SDK_SERVICE_ACCOUNT"
    r"|SIDECAR_(IMAGE|(CPU|MEMORY)_(REQUEST|LIMIT))|ALWAYS_PULL_SIDECAR|DISABLE_M?TLS|HTTP_UNALLOCATED_STATUS_CODE"
    r"|HTTP_RESPONSE|UDP_RATE_LIMIT|POD_(NAME|NAMESPACE|IP)|CONTAINER_NAME|LEADER_ELECTION|PROCESSOR_\w+"
    r"|READINESS_SHUTDOWN_DURATION"
)
_WIRING = re.compile(r"POD_(NAME|NAMESPACE|IP)")
_PACING = "Muster paces its own work, and has no such limit."
_PULLED = "Muster always serves its metrics for Prometheus, and sends them nowhere."
_TIMEOUTS = "Muster's timeouts for other clusters are fixed."
# Each with the chart's default, which is not worth a line in the report.
_WITHOUT_COUNTERPART = {
    "NUM_WORKERS": ("100", _PACING),
    "API_SERVER_QPS": ("400", _PACING),
    "API_SERVER_QPS_BURST": ("500", _PACING),
    "MAX_CREATION_PARALLELISM": ("16", _PACING),
    "MAX_DELETION_PARALLELISM": ("64", _PACING),
    "MAX_GAME_SERVER_CREATIONS_PER_BATCH": ("64", _PACING),
    "MAX_GAME_SERVER_DELETIONS_PER_BATCH": ("64", _PACING),
    "MAX_POD_PENDING_COUNT": ("5000", _PACING),
    "SIDECAR_REQUESTS_RATE_LIMIT": ("500ms", _PACING),
    "SIDECAR_RUN_AS_USER": ("1000", "Set runAsUser in control_plane_sidecar_security_context if you need this id."),
    "ALLOCATION_BATCH_WAIT_TIME": ("500ms", "Muster allocates at once, and waits for no batch."),
    "REMOTE_ALLOCATION_TIMEOUT": ("10s", _TIMEOUTS),
    "TOTAL_REMOTE_ALLOCATION_TIMEOUT": ("30s", _TIMEOUTS),
    "PROMETHEUS_EXPORTER": ("true", _PULLED),
    "STACKDRIVER_EXPORTER": ("false", _PULLED),
    "STACKDRIVER_LABELS": ("", _PULLED),
    "GCP_PROJECT_ID": ("", _PULLED),
    "CLOUD_PRODUCT": ("auto", "Muster behaves the same on every cloud product."),
    "LOG_SIZE_LIMIT_MB": ("10000", "Muster writes no log files."),
}
_FOR_GO = re.compile(r"GO(GC|MAXPROCS|MEMLIMIT|DEBUG|TRACEBACK)|GRPC_GO_\w+|KUBECONFIG")
_SECRET_NAME = re.compile(r"PASS|TOKEN|SECRET|KEY|CREDENTIAL|AUTH|DSN", re.IGNORECASE)


def controller_settings(agones: Installation, controller: Part) -> Findings:
    if ranges := agones.port_ranges:
        yield carry("port_ranges", {"default": [7000, 8000]} | ranges)
    for gate, is_on in agones.gates.items():
        if gate == "PlayerTracking" and is_on:
            yield carry("player_tracking", True)
        elif gate in _GATES_ON and not is_on:
            yield Leave(f"Feature gate {gate}=false", "Muster always has this feature.")
    if (level := _log_level(controller)) != "info":
        yield carry("log_level", level)
    if controller.is_on("ALWAYS_PULL_SIDECAR"):
        yield carry("sidecar_image_pull_policy", "Always")
    if image := controller.environment.get("SIDECAR_IMAGE"):
        reason = "New Pods get Muster's sidecar, unless you set control_plane_sidecar_image."
        yield Leave(f"The sidecar's image {image}", reason)
    if agones.sdk_account != SDK_ACCOUNT:
        reason = f"New Pods get the account {SDK_ACCOUNT}. Keep yours while older Pods use it."
        yield Leave(f"The sidecar's account {agones.sdk_account}", reason)


def allocator_settings(agones: Installation, allocator: Part) -> Findings:
    yield carry("allocator_security", agones.allocator_security)
    status = allocator.number("HTTP_UNALLOCATED_STATUS_CODE") or 429
    if status not in _STATUS_CODES:
        choices = ", ".join(map(str, _STATUS_CODES))
        reason = f"Muster answers 429. control_plane_allocator_no_capacity_status takes {choices}."
        yield Leave(f"The status {status} for no capacity", reason)
    elif status != 429:
        yield carry("allocator_no_capacity_status", status)


def ping_settings(ping: Part) -> Findings:
    if (response := ping.environment.get("HTTP_RESPONSE", "ok")) != "ok":
        yield carry("ping_http_response", response)
    if (limit := ping.number("UDP_RATE_LIMIT") or 20) != 20:
        yield carry("ping_udp_rate_limit", min(limit, 1_000_000))


def other_variables(agones: Installation, part: Part, service: str | None) -> Findings:
    """Carries the operator's own variables to Muster's `service`, and names those that mean nothing there."""
    controller = agones.part("controller")
    if controller and "LOG_LEVEL" in part.environment and _log_level(part) != _log_level(controller):
        yield Leave(f"{part.name}: LOG_LEVEL={_log_level(part)}", "Muster's services share the controller's log level.")
    for field in ("envFrom", "command", "args"):
        if part.container.get(field):
            yield Leave(f"{part.name}: {field}", "The takeover does not read it. Set the matching variables yourself.")
    own = []
    for name, entry in {each["name"]: each for each in part.container.get("env") or ()}.items():
        if name in _WITHOUT_COUNTERPART:
            default, reason = _WITHOUT_COUNTERPART[name]
            if (value := part.environment.get(name, "(a reference)")) != default:
                yield Leave(f"{part.name}: {name}={value}", reason)
        elif reason := _obstacle(entry, service):
            yield Leave(f"{part.name}: {name}", reason)
        elif not _HANDLED.fullmatch(name):
            own.append(entry)
    if own:
        yield carry(f"pods.{service}.env", own)


def _obstacle(entry: Variable, service: str | None) -> str:
    name, value = entry["name"], entry.get("value", "")
    if _HANDLED.fullmatch(name):
        is_hidden = entry.get("valueFrom") and not _WIRING.fullmatch(name)
        return "Its value is kept in another object. Set the matching variable yourself." if is_hidden else ""
    if _FOR_GO.fullmatch(name):
        return "It is meant for Agones' own programs."
    if not service:
        return "Muster has no such Deployment."
    # Carried settings are printed.
    if value and (_SECRET_NAME.search(name) or "@" in value):
        return f"Its value may be a secret. Add it to control_plane_pods.{service}.env yourself."
    return ""


def _log_level(part: Part) -> str:
    return _LOG_LEVELS.get(part.environment.get("LOG_LEVEL", "").lower(), "info")
