"""How long to wait before trying the API server again."""

import random

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError

MAX_RETRY_AFTER_SECONDS = 60


def _jitter() -> float:
    return random.uniform(0.5, 1)


def retry_pause(failures: int, error: Exception | None, *, first: float = 0.05, longest: float = 5) -> float:
    """The seconds to wait after so many failures in a row. It doubles each time, and honours Retry-After.

    It is random, so that the many clients of a cluster do not all come back at the same moment.
    """
    asked = min(error.retry_after, MAX_RETRY_AFTER_SECONDS) if isinstance(error, ApiError) else 0
    doubled: float = min(first * 2 ** min(failures - 1, 16), longest)
    return asked + max(doubled, asked / 2) * _jitter()
