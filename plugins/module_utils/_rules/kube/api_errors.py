"""What an API server's refusal means. The modules' client and the services' client both raise these."""

from __future__ import annotations

import json
from typing import Self

from ..errors import MusterError
from .objects import Json, dig


class ApiError(MusterError):
    """The API server refused a request, or gave no answer (status 0)."""

    maybe_written = False
    """Whether an attempt at this write may have been stored. If so, read the object back before deciding."""

    def __init__(self, status: int, message: str, body: Json | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}

    @property
    def retry_after(self) -> int:
        """The seconds that the API server asked us to wait, or 0."""
        return dig(self.body, "details", "retryAfterSeconds") or 0

    def reworded(self, message: str) -> Self:
        return type(self)(self.status, message, self.body)


class TemporaryError(ApiError):
    """The same request may succeed later."""


class UnavailableError(TemporaryError):
    """The API server failed or did not answer, so a write may or may not have been stored."""

    maybe_written = True


class ThrottledError(TemporaryError):
    """The API server is shedding load, and stored nothing."""


class RefusedError(ApiError):
    """The API server judged this very request, and would judge it the same way again."""


class ForbiddenError(RefusedError):
    """Refused for lack of rights, by a quota or by an admission policy."""


class NotFoundError(ApiError):
    """The API server says that this object, or its namespace, does not exist."""


class NotInstalledError(ApiError):
    """A 404 that names no object: the cluster does not serve this kind, or something else has answered."""


class ConflictError(ApiError):
    """The object has changed since it was read, or its name is taken."""


class GoneError(ApiError):
    """The version that was asked for is too old. The caller must list again."""


class RejectedError(RefusedError):
    """The request's content is invalid."""


_BY_STATUS: dict[int, type[ApiError]] = {
    400: RejectedError,
    403: ForbiddenError,
    409: ConflictError,
    410: GoneError,
    413: RejectedError,
    422: RejectedError,
    429: ThrottledError,
}


def error_for_reply(status: int, content: bytes, retry_after: str = "") -> ApiError:
    """For any HTTP reply that is not a success. `retry_after` is its Retry-After header."""
    body = json_object(content)
    if body is None or body.get("kind") != "Status":
        body = {"message": dig(body, "message") or content[:200].decode(errors="replace").strip()}
    if retry_after.isdecimal():
        body["details"] = (body.get("details") or {}) | {"retryAfterSeconds": int(retry_after)}
    return error_for_status(status, body)


def error_for_status(status: int, body: Json) -> ApiError:
    """For a Kubernetes Status object, which may also arrive as a watch event."""
    message = _in_order(str(body.get("message") or f"HTTP {status}, with no reason given"), body)
    kind = _BY_STATUS.get(status, ApiError)
    if status == 404:
        # A proxy's 404 says nothing about the object, and must never be taken to mean that it is gone.
        kind = NotFoundError if dig(body, "details", "name") else NotInstalledError
    elif status == 500 and "failed to create typed" in message:
        # The API server reports some mistakes of type in a patch or a body as its own failure.
        kind = RejectedError
    elif status >= 500:
        kind = UnavailableError
    return kind(status, message, body)


def _in_order(message: str, body: Json) -> str:
    """The API server lists several causes in a new order each time. A condition that quotes them must not change."""
    subject, has_several, _causes = message.partition(" is invalid: [")
    causes = dig(body, "details", "causes")
    if not has_several or not isinstance(causes, list):
        return message
    listed = sorted({f"{dig(cause, 'field')}: {dig(cause, 'message')}" for cause in causes}, key=_field_first)
    return f"{subject} is invalid: [{', '.join(listed)}]"


def _field_first(cause: str) -> tuple[bool, str]:
    return cause.startswith("<nil>"), cause


def json_object(content: bytes) -> Json | None:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
