"""A Kubernetes client that counts and times its calls."""

import time
from collections.abc import AsyncGenerator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Histogram

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from muster.kube import ApiError, Client, Config, ConflictError
from muster.kube.client import MERGE_PATCH, Page
from muster.service.metrics import LATENCY_BUCKETS

_Shape = TypeVar("_Shape", bound=Object)


@dataclass
class Conflicts:
    count: int = 0


conflicts: ContextVar[Conflicts | None] = ContextVar("conflicts", default=None)
"""Where to count the writes, of this task and of those that it starts, that lose to another writer."""


def endpoint_of(path: str) -> str:
    """The path without its namespace and name, which would be labels without bound."""
    parts = path.split("/")
    start = 3 if parts[1] == "api" else 4
    if parts[start : start + 1] == ["namespaces"] and len(parts) > start + 2:
        parts[start + 1] = "{namespace}"
        start += 2
    if len(parts) > start + 1:
        parts[start + 1] = "{name}"
    return "/".join(parts)


class MeasuredClient(Client):
    def __init__(self, config: Config, name: str, registry: CollectorRegistry) -> None:
        super().__init__(config, name)
        self._requests = Counter(
            "agones_k8s_client_http_request_total",
            "Calls to the API server. Status 0 means no answer.",
            ["verb", "status_code"],
            registry=registry,
        )
        self._durations = Histogram(
            "agones_k8s_client_http_request_duration_seconds",
            "The time that a call to the API server took.",
            ["verb", "endpoint"],
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        self._creations = Histogram(
            "agones_gameserver_creation_duration",
            "The seconds that it took to store a new GameServer.",
            ["name", "type"],
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        self._lists = Counter("agones_k8s_client_cache_list_total", "Lists begun.", registry=registry)
        self._watches = Counter("agones_k8s_client_cache_watches_total", "Watches begun.", registry=registry)

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        began, status = time.perf_counter(), 0
        try:
            reply = await super().request(method, path, body, params=params, content_type=content_type)
            status = 201 if method == "POST" else 200
        except ApiError as error:
            status = error.status
            if isinstance(error, ConflictError) and content_type == MERGE_PATCH and (lost := conflicts.get()):
                lost.count += 1
            raise
        finally:
            seconds = time.perf_counter() - began
            self._requests.labels(method, status).inc()
            self._durations.labels(method, endpoint_of(path)).observe(seconds)
            if method == "POST" and path.endswith(f"/{GAMESERVERS.plural}"):
                self._creations.labels("1", "none" if status == 201 else "error").observe(seconds)
        return reply

    def pages(
        self, resource: Resource[_Shape], namespace: str | None = None, **params: str
    ) -> AsyncGenerator[Page[_Shape]]:
        self._lists.inc()
        return super().pages(resource, namespace, **params)

    def watch(
        self, resource: Resource[_Shape], version: int, namespace: str | None = None, **params: str
    ) -> AsyncGenerator[tuple[str, _Shape]]:
        self._watches.inc()
        return super().watch(resource, version, namespace, **params)
