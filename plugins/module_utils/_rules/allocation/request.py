"""An allocation request, after it has been read and checked. It is the same however it was sent."""

from __future__ import annotations

from dataclasses import dataclass, field

from .. import names
from ..kube.objects import labels_of
from ..kube.selectors import LabelSelector
from ..kube.shapes import GameServer
from ..servers import states
from ..servers.counters_and_lists import CounterAction, Filter, ListAction, Priority

IGNORE, PREFER, REQUIRE = "Ignore", "Prefer", "Require"


@dataclass(frozen=True)
class Selector:
    labels: LabelSelector = field(default_factory=LabelSelector)
    state: str = states.READY
    filters: tuple[Filter, ...] = ()

    def matches(self, server: GameServer) -> bool:
        return (
            states.state_of(server) == self.state
            and self.labels.matches(labels_of(server))
            and all(condition.matches(server) for condition in self.filters)
        )


@dataclass(frozen=True)
class Metadata:
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)

    def as_json(self) -> dict[str, dict[str, str]]:
        return {key: value for key, value in (("labels", self.labels), ("annotations", self.annotations)) if value}


@dataclass(frozen=True)
class Request:
    namespace: str
    selectors: tuple[Selector, ...]
    scheduling: str = names.PACKED
    priorities: tuple[Priority, ...] = ()
    metadata: Metadata = field(default_factory=Metadata)
    pod_metadata: Metadata = field(default_factory=Metadata)
    actions: tuple[CounterAction | ListAction, ...] = ()
    strict: bool = False
    request_id: str = ""
    policy_selector: LabelSelector | None = None
    """Selects the allocation policies of a multi-cluster request. It is None for a request to one cluster."""
    newest_build: str = IGNORE
    wait_seconds: int = 0
    arrived: float = field(default=0, compare=False)
    """When an allocator received it, on this process's monotonic clock. Only a request that may wait has it."""

    @property
    def fleet_name(self) -> str:
        """The fleet that its first selector names, if any."""
        return next((dict(selector.labels.labels).get(names.FLEET_LABEL, "") for selector in self.selectors), "")

    def wait_left(self, now: float) -> float:
        return max(self.arrived + self.wait_seconds - now, 0) if self.wait_seconds else 0

    def selects(self, server: GameServer) -> bool:
        return server["metadata"]["namespace"] == self.namespace and any(
            selector.matches(server) for selector in self.selectors
        )
