"""Why a request got no server. The reason is a gRPC status code, which the HTTP doors translate."""

from enum import IntEnum

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import NO_SERVER


class Code(IntEnum):
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    """No server matches. An overloaded allocator answers UNAVAILABLE instead."""
    FAILED_PRECONDITION = 9
    ABORTED = 10
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


HTTP_STATUS = {
    Code.UNKNOWN: 500,
    Code.INVALID_ARGUMENT: 400,
    Code.DEADLINE_EXCEEDED: 504,
    Code.NOT_FOUND: 404,
    Code.ALREADY_EXISTS: 409,
    Code.PERMISSION_DENIED: 403,
    Code.RESOURCE_EXHAUSTED: 429,
    Code.FAILED_PRECONDITION: 400,
    Code.ABORTED: 409,
    Code.UNIMPLEMENTED: 501,
    Code.INTERNAL: 500,
    Code.UNAVAILABLE: 503,
    Code.UNAUTHENTICATED: 401,
}


NOTHING_ALLOCATED = "; nothing was allocated"
"""Ends the message of a failure that certainly took no server. Other clusters read it, so it must not change."""
OVERLOADED = "overloaded: "
"""Starts the message of a request that was past a limit."""


def remote_code(number: int, message: str | None) -> Code:
    """The meaning of another allocator's error. That allocator may be set to say "no server" with any code."""
    if (message or "").endswith(NO_SERVER):
        return Code.RESOURCE_EXHAUSTED
    return Code(number) if number in set(Code) else Code.UNKNOWN


class AllocationError(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


class UnknownIdError(AllocationError):
    def __init__(self) -> None:
        super().__init__(Code.NOT_FOUND, "no server has this requestId")


class OutOfTimeError(AllocationError):
    def __init__(self, seconds: int) -> None:
        message = f"no outcome within {seconds} s; a retry is safe if it has the same requestId"
        super().__init__(Code.DEADLINE_EXCEEDED, message)


class NotDecidingError(Exception):
    """The replica is not the leader, or was lost in a way that makes it safe to send the request again."""


class LeaderLostError(NotDecidingError):
    """The leader may have acted on the request, which is safe to send again only because of its id or its mode."""


class UnsentError(AllocationError):
    """The request never reached an allocator that could act on it."""
