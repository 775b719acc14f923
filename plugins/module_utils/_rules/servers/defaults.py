"""A GameServer's defaults and first status. There is no webhook: the controller stores these in its first write."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar, cast

from .. import names
from ..kube.objects import annotations_of, dig
from ..kube.shapes import CounterOrList, GameServer, GameServerSpec, GameServerStatus
from . import states

DEFAULT_CAPACITY = 1000
DEFAULT_RANGE = "default"
DEFAULT_LOG_LEVEL = "Info"

_Part = TypeVar("_Part", bound=Mapping[str, object])


def with_defaults(spec: GameServerSpec, log_level: str = DEFAULT_LOG_LEVEL) -> GameServerSpec:
    """A copy of a GameServer's spec with everything filled in but its host ports."""
    containers = dig(spec, "template", "spec", "containers") or []
    container = containers[0].get("name") if len(containers) == 1 else spec.get("container")
    filled = _fill(spec, scheduling=names.PACKED, immutableReplicas=1)
    if container:
        filled["container"] = container
    if spec.get("ports"):
        port_defaults = {"portPolicy": "Dynamic", "range": DEFAULT_RANGE, "protocol": "UDP", "container": container}
        filled["ports"] = [_fill(port, **port_defaults) for port in spec["ports"]]
    if not dig(spec, "health", "disabled"):
        filled["health"] = _fill(spec.get("health"), periodSeconds=5, initialDelaySeconds=5, failureThreshold=3)
    filled["sdkServer"] = _fill(spec.get("sdkServer"), logLevel=log_level, grpcPort=9357, httpPort=9358)
    filled["eviction"] = _fill(spec.get("eviction"), safe="Never")
    return filled


def first_status(spec: GameServerSpec) -> GameServerStatus:
    """The status of a new server. `spec` must already have its defaults."""
    status: GameServerStatus = {
        "state": states.CREATING,
        "eviction": {"safe": eviction_of(spec)},
        "immutableReplicas": 1,
    }
    if spec.get("counters"):
        status["counters"] = {key: _entry(entry, count=0) for key, entry in spec["counters"].items()}
    if spec.get("lists"):
        status["lists"] = {key: _entry(entry, values=[]) for key, entry in spec["lists"].items()}
    if spec.get("players") is not None:
        status["players"] = {"count": 0, "capacity": spec["players"].get("initialCapacity") or 0}
    return status


def eviction_of(spec: GameServerSpec) -> str:
    if dig(spec, "template", "metadata", "annotations", names.AUTOSCALER_EVICT_ANNOTATION) == "true":
        return "Always"
    return dig(spec, "eviction", "safe") or "Never"


def dev_address(server: GameServer) -> str | None:
    """Set for a development server, which runs outside the cluster and has no Pod."""
    return annotations_of(server).get(names.DEV_ADDRESS_ANNOTATION)


def _fill(given: _Part | None, **defaults: object) -> _Part:
    filled = dict(given or {})
    filled |= {name: value for name, value in defaults.items() if value and not filled.get(name)}
    return cast("_Part", filled)


def _entry(given: CounterOrList | None, **defaults: object) -> CounterOrList:
    # Here 0 is a value, so only null gives way to a default.
    present = {name: value for name, value in (given or {}).items() if value is not None}
    return cast("CounterOrList", {"capacity": DEFAULT_CAPACITY} | defaults | present)
