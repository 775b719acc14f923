"""Private. The failures that a module reports as a message, without a traceback."""

from __future__ import annotations

from typing import Any

from .._rules.kube.objects import Json


class ModuleError(Exception):
    """Ends the task. `result` is returned beside the message, so that work already done is not lost."""

    def __init__(self, message: str, **result: Any) -> None:
        super().__init__(message)
        self.result: Json = result


class ApiError(ModuleError):
    """The API server refused a request, or gave no answer (status 0)."""

    def __init__(self, message: str, status: int = 0, body: Json | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}
        self.maybe_written = False
        """An attempt at this write went unanswered and may have been stored: read back before deciding."""


class UnavailableError(ApiError):
    """No usable answer, after retries."""


class ForbiddenError(ApiError):
    """Refused for lack of rights, or by a quota."""


class NotFoundError(ApiError):
    """The API server says that this object, or its namespace, does not exist."""


class NotInstalledError(ApiError):
    """The cluster does not serve this kind of object."""


class ConflictError(ApiError):
    """The object changed since it was read, or exists already."""


class RejectedError(ApiError):
    """The request's content is invalid."""
