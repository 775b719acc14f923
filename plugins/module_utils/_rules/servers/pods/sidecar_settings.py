"""What an operator can choose about the sidecar. The controller and the control_plane role both check it here."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from typing import Final, TypeAlias

from ...errors import InvalidError
from ...fields import as_flag, as_list, as_mapping, as_text, shown
from ...kube.objects import Json, dig
from ...kube.patches import merged
from ...kube.quantities import quantity
from ..defaults import DEFAULT_LOG_LEVEL

LOG_LEVELS: Final = ("Error", "Info", "Debug", "Trace")
PULL_POLICIES: Final = ("Always", "IfNotPresent", "Never")
# The benchmark `sidecar` checks that a game's heaviest use stays below the limit.
DEFAULT_RESOURCES: Final[Json] = {"requests": {"cpu": "30m", "memory": "64Mi"}, "limits": {"memory": "384Mi"}}

_RESTRICTED: Final[Json] = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
_USER: Final[Json] = {"runAsUser": 1000}
# No sidecar starts with less, so such a limit has the wrong unit, as in 256m for 256Mi.
_LEAST_MEMORY: Final = "16Mi"

_Check: TypeAlias = Callable[[object, str], object]


@dataclass(frozen=True)
class Sidecar:
    image: str
    player_tracking: bool = False
    resources: Json = field(default_factory=lambda: DEFAULT_RESOURCES)
    security_context: Json = field(default_factory=lambda: _RESTRICTED | _USER)
    pull_policy: str | None = None
    """None leaves the choice to Kubernetes."""
    log_level: str = DEFAULT_LOG_LEVEL
    """For servers that do not choose their own."""


def sidecar_resources(given: object, where: str) -> Json:
    """`given` merged over the defaults, of which null removes one. Raises InvalidError for a field below `where`."""
    amounts = partial(_fields, dict.fromkeys(("cpu", "memory", "ephemeral-storage"), _amount))
    _fields({"requests": amounts, "limits": amounts}, given, where)
    resources = merged(DEFAULT_RESOURCES, as_mapping(given, where))
    for name, limit in resources.get("limits", {}).items():
        at, request = f"{where}.limits.{name}", dig(resources, "requests", name) or 0
        least = _LEAST_MEMORY if name == "memory" else "1m"
        if _amount(limit, at) < _amount(least, at):
            raise InvalidError(at, f"no sidecar can start with {shown(limit)}; check the unit, or give null for none")
        if _amount(limit, at) < _amount(request, at):
            raise InvalidError(at, f"{limit} is less than the request of {request}; set both")
    return resources


def sidecar_security_context(given: object, where: str, *, assigned_user_ids: bool) -> Json:
    """As `sidecar_resources`. With `assigned_user_ids` the platform chooses the user, so the defaults name none."""
    _fields(_SECURITY_CONTEXT, given, where)
    context = merged(_RESTRICTED if assigned_user_ids else _RESTRICTED | _USER, as_mapping(given, where))
    for name in ("seccompProfile", "appArmorProfile"):
        profile = context.get(name)
        if profile is not None and "type" not in profile:
            raise InvalidError(f"{where}.{name}.type", "is required")
        if profile and (profile["type"] == "Localhost") != bool(profile.get("localhostProfile")):
            raise InvalidError(f"{where}.{name}", "give the type Localhost and a localhostProfile, or neither")
    if context.get("runAsUser") == 0 and context.get("runAsNonRoot"):
        raise InvalidError(f"{where}.runAsUser", "0 is root, so it needs runAsNonRoot: false")
    is_privileged = context.get("privileged") or "CAP_SYS_ADMIN" in (dig(context, "capabilities", "add") or ())
    if is_privileged and context.get("allowPrivilegeEscalation") is False:
        raise InvalidError(f"{where}.allowPrivilegeEscalation", "must be true with privileged or CAP_SYS_ADMIN")
    return context


def one_of(choices: Sequence[str], value: object, where: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InvalidError(where, f"must be one of {', '.join(choices)}, not {shown(value)}")
    return value


def _fields(checks: Mapping[str, _Check], value: object, where: str) -> None:
    # The API server would drop an unknown field without a word, and with it what the operator meant.
    for name, item in as_mapping(value, where).items():
        if name not in checks:
            raise InvalidError(f"{where}.{name}", f"unknown field; use {', '.join(checks)}")
        if item is not None:
            checks[name](item, f"{where}.{name}")


def _amount(value: object, where: str) -> Decimal:
    amount = quantity(value)
    if amount is None or amount < 0 or re.search(r"\s|[eE][-+]?[0-9]+[a-zA-Z]", str(value)):
        raise InvalidError(where, f"must be a quantity from 0, such as 100m or 256Mi, not {shown(value)}")
    return amount


def _id(value: object, where: str) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < 2**31:
        raise InvalidError(where, f"must be a whole number from 0 to {2**31 - 1}, without quotes, not {shown(value)}")


def _texts(value: object, where: str) -> None:
    for position, item in enumerate(as_list(value, where)):
        as_text(item, f"{where}[{position}]")


_PROFILE: Final = partial(
    _fields, {"type": partial(one_of, ("RuntimeDefault", "Localhost", "Unconfined")), "localhostProfile": as_text}
)
# A container's security context on Linux.
_SECURITY_CONTEXT: Final[Mapping[str, _Check]] = {
    "allowPrivilegeEscalation": as_flag,
    "appArmorProfile": _PROFILE,
    "capabilities": partial(_fields, {"add": _texts, "drop": _texts}),
    "privileged": as_flag,
    "procMount": partial(one_of, ("Default", "Unmasked")),
    "readOnlyRootFilesystem": as_flag,
    "runAsGroup": _id,
    "runAsNonRoot": as_flag,
    "runAsUser": _id,
    "seLinuxOptions": partial(_fields, dict.fromkeys(("level", "role", "type", "user"), as_text)),
    "seccompProfile": _PROFILE,
}
