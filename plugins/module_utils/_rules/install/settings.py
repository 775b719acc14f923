"""Mistakes in the control_plane role's variables that its argument specs cannot express."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from ..errors import InvalidError
from ..kube.syntax import check_annotations, is_dns_label
from ..servers.pods.sidecar_settings import sidecar_resources, sidecar_security_context
from ..servers.ports import check_ranges
from .layout.whole import LayoutVariables, read_layout

_PREFIX = "control_plane_"
_LABEL_ADVICE = "use at most 63 lower-case letters, digits and inner hyphens"
_HOST_NAME = re.compile(r"[-*.:a-zA-Z0-9]{1,253}")
_LIMITS = {
    "controller_replicas": (1, 100),
    "allocator_replicas": (1, 100),
    "allocator_max_writes": (1, 128),
    "controller_lease_seconds": (2, 300),
    "allocator_lease_seconds": (2, 300),
    "deadline_grace_seconds": (1, 3600),
    "ping_replicas": (0, 100),
    "ping_udp_rate_limit": (1, 1_000_000),
    "certificate_renew_days": (1, 364),
    "certificate_overlap_days": (0, 365),
}


class RoleSettings(TypedDict):
    """The role's variables without their prefix, as `__control_plane_settings` in the role's vars collects them."""

    purpose: str
    started: bool
    namespace: object
    game_namespaces: Sequence[object]
    port_ranges: object
    sidecar_resources: object
    sidecar_security_context: object
    images: Mapping[str, object]
    numbers: Mapping[str, int]
    wait_timeout: int
    allocator_security: str
    allocator_names: Sequence[object]
    client_cas: Sequence[object]
    client_ca_secret: str
    client_pairs: bool
    image_pull_secrets: Sequence[object]
    uninstall_keep_servers: bool
    uninstall_purge: bool
    host_address: str
    host_peer_address: str
    host_api_name: str
    host_api_ports: Sequence[object]
    host_ports: Sequence[int]
    annotations: Mapping[str, object]
    layout: LayoutVariables


def settings_problems(settings: RoleSettings) -> list[str]:
    """One line for each mistake. Each line starts with the name of the variable."""
    installs = settings["purpose"] not in ("uninstall", "leave")
    basics = (
        *_namespace_problems(settings),
        *_port_range_problems(settings["port_ranges"], starts_controller=installs and settings["started"]),
    )
    problems = (
        *basics,
        # The manifests' settings are judged against the basics, and an uninstall makes no manifests.
        *(_manifest_problems(settings) if installs and not basics else ()),
        *_value_problems(settings),
        *_conflicts(settings),
        *_host_problems(settings),
    )
    return [_PREFIX + problem for problem in problems]


def _namespace_problems(settings: RoleSettings) -> Iterator[str]:
    given: list[tuple[str, object]] = [("namespace", settings["namespace"])]
    if isinstance(settings["game_namespaces"], str):
        yield "game_namespaces: must be a list, such as [default]."
    else:
        given += [("game_namespaces", name) for name in settings["game_namespaces"] or ()]
    for variable, name in given:
        if not is_dns_label(name):
            yield f"{variable}: {_shown(name)} is not a namespace's name; {_LABEL_ADVICE}."


def _port_range_problems(given: object, *, starts_controller: bool) -> Iterator[str]:
    """The numbers are judged by the rule that the controller applies when it starts."""
    if not isinstance(given, Mapping) or "default" not in given:
        yield "port_ranges: must be a dictionary with a range named default, such as {default: [7000, 8000]}."
        return
    ranges = {}
    for name, value in given.items():
        if not is_dns_label(name):
            yield f"port_ranges: {_shown(name)} is not a range's name; {_LABEL_ADVICE}."
        elif (ports := _as_range(value)) is None:
            yield f"port_ranges.{name}: must be [MIN, MAX] with 1 <= MIN <= MAX <= 65535, not {_shown(value)}."
        else:
            ranges[name] = ports
    try:
        # An overlap must not keep anyone from stopping or removing a controller that refuses it.
        check_ranges(ranges if starts_controller else {})
    except InvalidError as error:
        yield f"port_ranges: {error.field} {error.problem}."


def _manifest_problems(settings: RoleSettings) -> Iterator[str]:
    try:
        for variable, given in settings["annotations"].items():
            check_annotations(given, variable)
        read_layout(settings["layout"])
        # The controller applies the same rules, and would refuse to start.
        sidecar_resources(settings["sidecar_resources"], "sidecar_resources")
        sidecar_security_context(
            settings["sidecar_security_context"], "sidecar_security_context", assigned_user_ids=False
        )
    except InvalidError as error:
        yield f"{error}."


def _value_problems(settings: RoleSettings) -> Iterator[str]:
    for variable, image in settings["images"].items():
        if not (isinstance(image, str) and re.fullmatch(r"\S+", image)):
            yield f"{variable}: must name an image, such as example.com/muster:1."
    for variable in ("allocator_names", "client_cas", "image_pull_secrets"):
        if isinstance(settings.get(variable), str):
            yield f"{variable}: must be a list."
    for name in () if isinstance(settings["allocator_names"], str) else settings["allocator_names"] or ():
        if not (isinstance(name, str) and _HOST_NAME.fullmatch(name)):
            yield f"allocator_names: {_shown(name)} is neither a DNS name nor an IP address."
    for variable, (lowest, highest) in _LIMITS.items():
        if not lowest <= settings["numbers"][variable] <= highest:
            yield f"{variable}: must be from {lowest} to {highest}."
    if settings["wait_timeout"] < 1:
        yield "wait_timeout: must be 1 or more."


def _conflicts(settings: RoleSettings) -> Iterator[str]:
    has_pairs = settings["client_pairs"] and settings["game_namespaces"]
    has_clients = has_pairs or settings["client_cas"] or settings["client_ca_secret"]
    if settings["allocator_security"] == "mtls" and not has_clients:
        yield (
            "client_cas: no client could connect; name an issuer, "
            "or keep control_plane_client_pairs and a game namespace."
        )
    if settings["uninstall_keep_servers"] and settings["uninstall_purge"]:
        yield (
            "uninstall_purge: deleting the CRDs deletes every server, "
            "so it cannot go with control_plane_uninstall_keep_servers."
        )


def _host_problems(settings: RoleSettings) -> Iterator[str]:
    if settings["purpose"] in ("upgrade", "takeover") and not settings["started"]:
        yield "host_state: must be started for this playbook."
    if settings["host_api_name"] and not settings["host_api_ports"]:
        yield "host_api_name: needs an entry of control_plane_host_allocators with an api_port."
    if settings["host_address"] in ("0.0.0.0", "::") and not settings["host_peer_address"]:
        yield "host_peer_address: must be this host's own address, since control_plane_host_address is not."
    if not settings["host_address"]:
        yield "host_address: must be an address, such as 127.0.0.1."
    for variable in ("host_address", "host_peer_address"):
        if str(settings.get(variable)).startswith("["):
            yield f"{variable}: write an IPv6 address without brackets."
    for port, uses in Counter(settings["host_ports"]).items():
        if uses > 1 or not 1 <= port <= 65535:
            yield f"host_controllers, _allocators, _pings: port {port} must be from 1 to 65535 and used once."


def _as_range(value: object) -> tuple[int, int] | None:
    match value:
        case [int(low), int(high)] if not isinstance(low, bool) and not isinstance(high, bool):
            try:
                check_ranges({"": (low, high)})
            except InvalidError:
                return None
            return low, high
    return None


def _shown(value: object) -> str:
    return json.dumps(value, default=str)
