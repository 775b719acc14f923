"""What a call to the API server can raise."""

import orjson


class ApiError(Exception):
    """The call failed. Unless it is an UnavailableError, nothing was written."""

    def __init__(self, status: int, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


class NotFoundError(ApiError):
    pass


class ConflictError(ApiError):
    """The object has changed since it was read, or the name is taken."""


class GoneError(ApiError):
    """The version asked for has been compacted away: list again."""


class UnavailableError(ApiError):
    """No verdict came back, so a write may or may not have been stored."""


def error_for(status: int, body: bytes) -> ApiError:
    try:
        document = orjson.loads(body)
        message, reason = document["message"], document.get("reason", "")
    except (orjson.JSONDecodeError, KeyError, TypeError):
        message, reason = f"HTTP {status}: {body[:200].decode(errors='replace').strip()}", ""
    if status >= 500:
        return UnavailableError(status, message, reason)
    return {404: NotFoundError, 409: ConflictError, 410: GoneError}.get(status, ApiError)(status, message, reason)
