"""What goes wrong and when, from a seed. Time is counted in allocations, so a slow machine gets the same faults."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

MIN_REPLICAS, MAX_REPLICAS = 60, 90


class Kind(StrEnum):
    KILL_CONTROLLER = "kill-controller"
    FREEZE_CONTROLLER = "freeze-controller"
    DROP_REPLIES_TO_CONTROLLER = "drop-replies-to-controller"
    EXPIRE_CONTROLLER_WATCH = "expire-controller-watch"
    SLOW_CONTROLLER_LINK = "slow-controller-link"
    SILENCE_CONTROLLER_LINK = "silence-controller-link"
    THROTTLE_CONTROLLER = "throttle-controller"
    DELAY_CONTROLLER_WRITES = "delay-controller-writes"
    OUTLIVE_CONTROLLER = "writes-outlive-controller"
    PARTITION_CONTROLLER = "partition-controller"
    KILL_ALLOCATOR = "kill-allocator"
    FREEZE_ALLOCATOR = "freeze-allocator"
    KILL_FOLLOWER = "kill-follower"
    FREEZE_FOLLOWER = "freeze-follower"
    DROP_REPLIES_TO_ALLOCATOR = "drop-replies-to-allocator"
    DROP_REPLIES_TO_CALLER = "drop-replies-to-caller"
    EXPIRE_ALLOCATOR_WATCH = "expire-allocator-watch"
    SLOW_ALLOCATOR_LINK = "slow-allocator-link"
    SILENCE_ALLOCATOR_LINK = "silence-allocator-link"
    THROTTLE_ALLOCATOR = "throttle-allocator"
    DELAY_ALLOCATOR_WRITES = "delay-allocator-writes"
    OUTLIVE_ALLOCATOR = "writes-outlive-allocator"
    PARTITION_ALLOCATOR = "partition-allocator"
    POISON_OBJECT = "poison-object"
    STICK_NAMESPACE = "stick-namespace"
    KILL_SIDECAR = "kill-sidecar"
    FREEZE_SIDECAR = "freeze-sidecar"
    NODE_DIES = "node-dies"
    NODE_VANISHES = "node-vanishes"
    NODE_FLAPS = "node-flaps"
    NODE_CHANGES_ADDRESS = "node-changes-address"
    RESTART_API_SERVER = "restart-api-server"
    RESTART_ETCD = "restart-etcd"


@dataclass(frozen=True)
class Options:
    seed: int
    allocations: int
    rounds: int
    max_seconds: int
    only: Sequence[str] = ()
    """The kinds of fault to cause. Empty means all."""
    python: str = ""
    """The Python whose Muster is tested, if not the run's own."""


@dataclass(frozen=True)
class Step:
    kind: Kind
    after_allocations: int
    replicas: int
    """The fleet is scaled to this first, so that the fault meets a busy controller."""
    rolls: bool
    lead_seconds: float
    """The time between that scaling and the fault."""
    linger_seconds: float
    """How long the fault goes on once it has taken effect."""


def lanes(options: Options) -> list[list[Step]]:
    """A lane's faults come in turn. Lanes run side by side, so faults of different lanes overlap."""
    rng = random.Random(options.seed)
    kinds = [kind for kind in Kind if not options.only or kind in options.only]
    of_controller = [kind for kind in kinds if "controller" in kind]
    of_sidecar = [kind for kind in kinds if "sidecar" in kind]
    others = [kind for kind in kinds if kind not in (*of_controller, *of_sidecar)]
    return [
        _lane(lane, options, rng, rolls=lane is of_controller) for lane in (of_controller, others, of_sidecar) if lane
    ]


def _lane(kinds: list[Kind], options: Options, rng: random.Random, *, rolls: bool) -> list[Step]:
    steps: list[Step] = []
    spacing = options.allocations / (options.rounds * len(kinds) + 1)
    for _ in range(options.rounds):
        rolling = rng.choice(kinds) if rolls else None
        for kind in rng.sample(kinds, len(kinds)):
            step = Step(
                kind=kind,
                after_allocations=int(spacing * (len(steps) + rng.uniform(0.5, 1.5))),
                replicas=rng.randint(MIN_REPLICAS, MAX_REPLICAS),
                rolls=kind is rolling,
                lead_seconds=round(rng.uniform(0, 0.6), 2),
                linger_seconds=round(rng.uniform(0.2, 1.5), 2),
            )
            steps.append(step)
    return steps
