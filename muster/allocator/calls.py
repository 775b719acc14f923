"""What passes between a door and the allocator behind it."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import TypeAlias

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json

MAX_BODY_BYTES = 128 * 1024


class Mode(StrEnum):
    ALLOCATE = "allocate"
    DRY_RUN = "dry-run"
    FIND = "find"
    """Only the server that the request's id already has."""


Allocate: TypeAlias = Callable[[Request, Mode], Awaitable[Json]]
"""Gives an `allocation_result`, or raises AllocationError."""
