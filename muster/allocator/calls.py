"""What passes between a door and the allocator behind it."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import TypeAlias

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult

MAX_BODY_BYTES = 128 * 1024
REQUEST_SECONDS = 10
MULTI_CLUSTER_SECONDS = 30


class Mode(StrEnum):
    ALLOCATE = "allocate"
    DRY_RUN = "dry-run"
    FIND = "find"
    """Return the server that the request's id was already given, and never allocate one."""


Allocate: TypeAlias = Callable[[Request, Mode], Awaitable[AllocationResult]]
"""Each step of the way offers this to the step before it. It raises AllocationError if there is no server."""
