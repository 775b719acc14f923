"""Walks an autoscaler's policy, through its chain and schedules, to the size that it wants now."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..kube.shapes import (
    Fleet,
    GameServer,
    MeasuredRate,
    Policy,
    RatePolicy,
    SchedulePolicy,
)
from ..servers.counters_and_lists import COUNTER, SECTIONS
from ..servers.node_load import NodeLoad
from .demand import Demand
from .sizes import (
    PolicyError,
    Size,
    allocated_among,
    buffer_size,
    capacity_size,
    rate_buffer,
    rate_size,
)


@dataclass(frozen=True)
class Situation:
    fleet: Fleet
    servers: Sequence[GameServer]
    load: NodeLoad
    demand: Demand
    earlier_rate: MeasuredRate
    """What an earlier leader measured, from the autoscaler's status."""
    advice: Callable[[int, Policy], int | None]
    """Asks the Webhook or Wasm policy at a position in the chain."""
    is_active: Callable[[SchedulePolicy], bool]
    """Whether a schedule applies now. That takes a cron library, which the rules may not import."""
    now: float
    """On the clock of `demand`."""


@dataclass(frozen=True)
class Decision:
    size: Size | None
    """None leaves the Fleet as it is."""
    policy: str
    """As in `status.lastAppliedPolicy`. Empty if no schedule is active."""
    follows_servers: bool = False
    rate: MeasuredRate | None = None
    failures: tuple[str, ...] = ()
    """Why the earlier entries of a chain gave no answer."""


def decide(policy: Policy, situation: Situation, position: int = 0) -> Decision:
    kind = policy["type"]
    if kind == "Chain":
        return _first_that_works(policy["chain"], situation)
    if kind == "Schedule":
        if not situation.is_active(policy["schedule"]):
            return Decision(None, "")
        return replace(decide(policy["schedule"]["policy"], situation, position), policy=kind)
    if kind in ("Webhook", "Wasm"):
        replicas = situation.advice(position, policy)
        return Decision(None if replicas is None else Size(replicas), kind)
    if kind == "Rate":
        return _by_rate(policy["rate"], situation)
    if kind in SECTIONS:
        settings = policy["counter"] if kind == COUNTER else policy["list"]
        size = capacity_size(settings, kind, situation.fleet, situation.servers, situation.load)
    elif kind == "Buffer":
        size = buffer_size(policy["buffer"], _spoken_for(situation))
    else:
        raise PolicyError("UnknownPolicy", f"this release has no policy of type {kind}; upgrade the controller")
    return Decision(size, kind, follows_servers=True)


def _first_that_works(chain: list[Policy], situation: Situation) -> Decision:
    failures = []
    for position, entry in enumerate(chain):
        name = entry.get("id") or str(position)
        try:
            decision = decide(entry, situation, position)
        except PolicyError as error:
            failures.append(f"{name}: {error}")
            continue
        if decision.policy:
            return replace(decision, policy=f"Chain:{name}:{decision.policy}", failures=tuple(failures))
    if failures:
        raise PolicyError("ChainFailed", "; ".join(failures))
    return Decision(None, "")


def _spoken_for(situation: Situation) -> int:
    return allocated_among(situation.servers) + situation.demand.servers_awaited(situation.now)


def _by_rate(settings: RatePolicy, situation: Situation) -> Decision:
    demand, earlier, window = situation.demand, situation.earlier_rate, settings["windowSeconds"]
    assumed: float = earlier.get("startupSeconds") or settings["initialStartupSeconds"]
    startup = assumed if demand.startup_seconds is None else demand.startup_seconds
    rate = demand.per_second(window, startup, situation.now)
    # A new leader has seen no allocations yet. That is no reason to give up the buffer.
    if situation.now - demand.since < window:
        rate = max(rate, earlier.get("allocationsPerSecond", 0))
    buffer = rate_buffer(settings, rate, startup)
    measured: MeasuredRate = {"allocationsPerSecond": round(rate, 2), "startupSeconds": round(startup, 1)}
    size = rate_size(settings, _spoken_for(situation), buffer)
    return Decision(size, "Rate", follows_servers=True, rate=measured | {"bufferSize": buffer.replicas})
