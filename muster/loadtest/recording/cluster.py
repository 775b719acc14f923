"""The load test's Kubernetes client, which lists and watches one fleet's servers."""

import os
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._kube.missing import describe_missing
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ForbiddenError,
    UnavailableError,
    error_for_reply,
    error_for_status,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServer, Node
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL

_PAGE_SIZE = 500
_WATCH_SECONDS = 30
_CONNECTIONS = 64


class ClusterClient(Client):
    """Extends the modules' client, so that a kubeconfig means the same here as in a playbook."""

    def __init__(self, kubeconfig: str, context: str, *, timeout: int, retries: int, connections: int) -> None:
        cluster = {
            "kubeconfig": kubeconfig or os.environ.get("K8S_AUTH_KUBECONFIG") or None,
            "context": context or os.environ.get("K8S_AUTH_CONTEXT") or None,
        }
        super().__init__(cluster | {"request_timeout": timeout, "request_retries": retries})
        self._pool.connection_pool_kw["maxsize"] = connections


class FleetReader(ClusterClient):
    def __init__(self, fleet: str, namespace: str = "", *, kubeconfig: str = "", context: str = "") -> None:
        super().__init__(kubeconfig, context, timeout=15, retries=1, connections=_CONNECTIONS)
        self.fleet = fleet
        self.namespace = namespace or self.default_namespace
        self._path = GAMESERVERS.path(self.namespace)
        self._selector = {"labelSelector": f"{FLEET_LABEL}={fleet}"}

    def require_fleet(self) -> Fleet:
        if (found := self.get(FLEETS, self.namespace, self.fleet)) is None:
            raise InvalidError("--fleet", describe_missing(self, FLEETS, self.namespace, self.fleet))
        return found

    def snapshot(self) -> tuple[int, list[GameServer]]:
        """The store's version, and the fleet's servers at that version."""
        query = self._selector | {"limit": str(_PAGE_SIZE)}
        servers: list[GameServer] = []
        while True:
            page = self.request("GET", self._path, query=query)
            servers += page["items"]
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return int(page["metadata"]["resourceVersion"]), servers

    def nodes(self) -> dict[str, Node] | None:
        """Every node by name, or None if we may not list nodes."""
        try:
            return {name_of(node): node for page in self.pages(NODES, None) for node in page}
        except ForbiddenError:
            return None

    def current_version(self) -> int:
        return int(self.request("GET", self._path, query={"limit": "1"})["metadata"]["resourceVersion"])

    def changes(self, version: int) -> Iterator[tuple[str, GameServer]]:
        """Events after `version`, bookmarks included. The API server may end them at any time, without an error."""
        return self._watch(self._path, self._selector | {"allowWatchBookmarks": "true", "resourceVersion": version})

    def node_changes(self) -> Iterator[tuple[str, Node]]:
        """Every node as it is now, and then the events that follow, until the API server ends them."""
        return self._watch(NODES.path(), {"resourceVersion": 0})

    def _watch(self, path: str, query: Mapping[str, object]) -> Iterator[tuple[str, Any]]:
        url = f"{self.host}{path}?{urlencode({**query, 'watch': 'true', 'timeoutSeconds': _WATCH_SECONDS})}"
        timeout = urllib3.Timeout(connect=10, read=_WATCH_SECONDS + 10)
        try:
            reply = self._pool.request(
                "GET", url, headers=self._watch_headers(), timeout=timeout, redirect=False, preload_content=False
            )
            try:
                if reply.status != 200:
                    raise error_for_reply(reply.status, reply.read())
                for line in reply:
                    event = orjson.loads(line)
                    if event["type"] == "ERROR":
                        raise error_for_status(event["object"].get("code", 500), event["object"])
                    yield event["type"], event["object"]
            finally:
                reply.close()
        except (urllib3.exceptions.HTTPError, orjson.JSONDecodeError) as error:
            raise UnavailableError(0, f"The watch on {self.host} broke: {error}") from None

    def _watch_headers(self) -> urllib3.HTTPHeaderDict:
        headers = urllib3.HTTPHeaderDict({"Accept": "application/json"})
        headers.extend(self._connection.identity_headers())
        return headers
