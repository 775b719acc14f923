"""Private. Lets simultaneous runs with one request id agree on one server, without a lock.

A Lease named after the id holds a claim: one version of one server. Every run attempts the same conditional write on
that version, so at most one lands. The claim moves on, by compare-and-swap, only after that version has passed without
the id. A run that dies at any point blocks nobody.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass

from ..._kube.client import Client
from ..._kube.errors import ConflictError, ModuleError, NotFoundError
from ..._rules import names
from ..._rules.allocation.request import Request
from ..._rules.allocation.request_ids import fingerprint, request_label
from ..._rules.kube.objects import annotations_of, name_of, owner_reference
from ..._rules.kube.patches import conditional
from ..._rules.kube.resources import LEASES
from ..._rules.kube.shapes import GameServer, Lease

_VERSION = 1


@dataclass(frozen=True)
class Claim:
    lease: Lease
    server_name: str
    uid: str
    resource_version: str
    fingerprint: str

    def is_open_on(self, server: GameServer) -> bool:
        """Whether the claimed write can still land."""
        return (server["metadata"]["uid"], server["metadata"]["resourceVersion"]) == (self.uid, self.resource_version)


def read_claim(client: Client, request: Request) -> Claim | None:
    lease = client.get(LEASES, request.namespace, _lease_name(request))
    if lease is None:
        return None
    with suppress(ValueError, KeyError, TypeError):
        stored = json.loads(annotations_of(lease)[names.CLAIM_ANNOTATION])
        if stored["version"] == _VERSION:
            return Claim(lease, stored["server"], stored["uid"], stored["resourceVersion"], stored["request"])
    raise ModuleError(f"Lease {name_of(lease)} holds a claim that this release cannot read. Use another request_id.")


def move_claim(client: Client, request: Request, spent: Claim | None, server: GameServer) -> bool:
    """False if another run moved it first."""
    claim = {
        "version": _VERSION,
        "server": name_of(server),
        "uid": server["metadata"]["uid"],
        "resourceVersion": server["metadata"]["resourceVersion"],
        "request": fingerprint(request),
    }
    # Owned by the server, so that it goes with it.
    owner = owner_reference(server) | {"controller": False, "blockOwnerDeletion": False}
    metadata = {"annotations": {names.CLAIM_ANNOTATION: json.dumps(claim)}, "ownerReferences": [owner]}
    name = _lease_name(request)
    try:
        if spent:
            client.patch(LEASES, request.namespace, name, conditional(spent.lease, {"metadata": metadata}))
        else:
            lease = {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata | {"name": name}}
            client.create(LEASES, request.namespace, lease)
    except (ConflictError, NotFoundError):
        return False
    return True


def _lease_name(request: Request) -> str:
    return request_label(request.request_id).replace("/", "-")
