"""The aggregated GameServerAllocation API."""

from ansible_collections.muster.agones.plugins.module_utils._client import Client
from ansible_collections.muster.agones.plugins.module_utils._errors import ModuleError
from ansible_collections.muster.agones.plugins.module_utils._rules.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.resources import ALLOCATIONS
from ansible_collections.muster.agones.plugins.module_utils._rules.states import ALLOCATED
from loadtest.harness.doors.request import Reply, Request
from loadtest.harness.evidence import Outcome


class KubernetesDoor:
    def __init__(self, request: Request, client: Client) -> None:
        self._request = request
        self._client = client

    def allocate(self, ticket: str) -> Reply:
        spec = self._request.for_kubernetes(ticket)
        body = {"apiVersion": ALLOCATIONS.api_version, "kind": ALLOCATIONS.kind, "spec": spec}
        try:
            reply = self._client.request("POST", ALLOCATIONS.path(self._request.namespace), body, repeatable=False)
        except ModuleError as error:
            return Reply.failure(str(error))
        state, server = dig(reply, "status", "state"), dig(reply, "status", "gameServerName")
        if state == ALLOCATED and server and isinstance(server, str):
            return Reply(Outcome.ALLOCATED, server)
        return Reply(Outcome.REFUSED) if state == "UnAllocated" else Reply.failure(f"state {state}, and no server")
