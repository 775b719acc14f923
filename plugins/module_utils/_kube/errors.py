"""Private. The failures that a module reports as a message, without a traceback."""

from .._rules.errors import MusterError as ModuleError
from .._rules.kube.api_errors import (
    ApiError,
    ConflictError,
    ForbiddenError,
    NotFoundError,
    NotInstalledError,
    RejectedError,
    TemporaryError,
    UnavailableError,
)

__all__ = [
    "ApiError",
    "ConflictError",
    "ForbiddenError",
    "ModuleError",
    "NotFoundError",
    "NotInstalledError",
    "RejectedError",
    "TemporaryError",
    "UnavailableError",
]
