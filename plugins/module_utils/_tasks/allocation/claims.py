"""Private. Reads and moves the Lease by which simultaneous runs with one request id agree on one server."""

from __future__ import annotations

from ..._kube.client import Client
from ..._rules.allocation.claims import Claim, claim_in, claim_metadata, lease_name
from ..._rules.allocation.request import Request
from ..._rules.errors import MusterError
from ..._rules.kube.api_errors import ConflictError, NotFoundError
from ..._rules.kube.objects import name_of
from ..._rules.kube.patches import conditional
from ..._rules.kube.resources import LEASES
from ..._rules.kube.shapes import GameServer


def read_claim(client: Client, request: Request) -> Claim | None:
    lease = client.get(LEASES, request.namespace, lease_name(request))
    if lease is None:
        return None
    if claim := claim_in(lease):
        return claim
    raise MusterError(f"Lease {name_of(lease)} holds a claim that this release cannot read. Use another request_id.")


def move_claim(client: Client, request: Request, spent: Claim | None, server: GameServer) -> bool:
    """Returns False if another run moved it first."""
    name, metadata = lease_name(request), claim_metadata(request, server)
    try:
        if spent:
            client.patch(LEASES, request.namespace, name, conditional(spent.lease, {"metadata": metadata}))
        else:
            lease = {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata | {"name": name}}
            client.create(LEASES, request.namespace, lease)
    except (ConflictError, NotFoundError):
        return False
    return True
