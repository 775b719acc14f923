"""The aggregated GameServerAllocation API."""

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import UNALLOCATED
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATIONS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from muster.loadtest.calls.doors.request import Reply, Request
from muster.loadtest.recording.evidence import Outcome


class KubernetesDoor:
    def __init__(self, request: Request, client: Client) -> None:
        self._request = request
        self._client = client

    def allocate(self, ticket: str) -> Reply:
        spec = self._request.for_kubernetes(ticket)
        body = {"apiVersion": ALLOCATIONS.api_version, "kind": ALLOCATIONS.kind, "spec": spec}
        try:
            reply = self._client.request("POST", ALLOCATIONS.path(self._request.namespace), body, repeatable=False)
        except MusterError as error:
            return Reply.failure(str(error))
        state, server = dig(reply, "status", "state"), dig(reply, "status", "gameServerName")
        if state == ALLOCATED and server and isinstance(server, str):
            return Reply(Outcome.ALLOCATED, server)
        return Reply(Outcome.REFUSED) if state == UNALLOCATED else Reply.failure(f"state {state}, and no server")
