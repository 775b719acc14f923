"""An asyncio Kubernetes client for plain JSON objects, and the parts that controllers build on it."""

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ApiError,
    ConflictError,
    ForbiddenError,
    GoneError,
    NotFoundError,
    RejectedError,
    UnavailableError,
)
from muster.kube.cache import Cache
from muster.kube.client import Client
from muster.kube.config import Config, ConfigError, load_config
from muster.kube.election import Election
from muster.kube.queue import WorkQueue

__all__ = [
    "ApiError",
    "Cache",
    "Client",
    "Config",
    "ConfigError",
    "ConflictError",
    "Election",
    "ForbiddenError",
    "GoneError",
    "NotFoundError",
    "RejectedError",
    "UnavailableError",
    "WorkQueue",
    "load_config",
]
