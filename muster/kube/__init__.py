"""An asyncio Kubernetes client for plain JSON objects, and the parts that controllers build on it."""

from muster.kube.cache import Cache
from muster.kube.client import Client
from muster.kube.config import Config, ConfigError, load_config
from muster.kube.election import Election
from muster.kube.errors import ApiError, ConflictError, GoneError, NotFoundError, UnavailableError
from muster.kube.queue import WorkQueue

__all__ = [
    "ApiError",
    "Cache",
    "Client",
    "Config",
    "ConfigError",
    "ConflictError",
    "Election",
    "GoneError",
    "NotFoundError",
    "UnavailableError",
    "WorkQueue",
    "load_config",
]
