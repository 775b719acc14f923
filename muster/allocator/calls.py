"""What passes between a door and the allocator behind it."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import TypeAlias

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult

MAX_BODY_BYTES = 128 * 1024
# When every API call takes 4 s, a request may have to wait for a new leader, and then make several calls.
# Many callers give up after 30 s, and should hear from us first.
REQUEST_SECONDS = 28
# The Kubernetes API gives a call up after 60 s.
MULTI_CLUSTER_SECONDS = 55
ONE_CLUSTER_SECONDS = 25
"""What a request across clusters gives each of them to allocate, which leaves time for the next."""


class Mode(StrEnum):
    ALLOCATE = "allocate"
    DRY_RUN = "dry-run"
    FIND = "find"
    """Return the server that the request's id was already given, and never allocate one."""


Allocate: TypeAlias = Callable[[Request, Mode], Awaitable[AllocationResult]]
"""Each step of the way offers this to the step before it. It raises AllocationError if there is no server."""
