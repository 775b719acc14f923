"""A claim lets simultaneous runs of the module with one request id agree on one server, without a lock.

A Lease named after the id holds the claim, which names one version of one server. Every run tries the same conditional
write on that version, so at most one succeeds. The claim moves to another server, by compare-and-swap, only once that
version has been replaced by one without the id. A run that dies at any point therefore blocks nobody.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass

from .. import names
from ..kube.objects import Json, annotations_of, name_of, owner_reference
from ..kube.shapes import GameServer, Lease
from .request import Request
from .request_ids import fingerprint, request_label

_VERSION = 1


@dataclass(frozen=True)
class Claim:
    lease: Lease
    server_name: str
    uid: str
    resource_version: str
    fingerprint: str

    def is_open_on(self, server: GameServer) -> bool:
        """Whether the claimed write can still succeed."""
        return (server["metadata"]["uid"], server["metadata"]["resourceVersion"]) == (self.uid, self.resource_version)


def lease_name(request: Request) -> str:
    return request_label(request.request_id).replace("/", "-")


def claim_in(lease: Lease) -> Claim | None:
    """Returns None if the claim is damaged, or is in a format that this release does not know."""
    with suppress(ValueError, KeyError, TypeError):
        stored = json.loads(annotations_of(lease)[names.CLAIM_ANNOTATION])
        if stored["version"] == _VERSION:
            return Claim(lease, stored["server"], stored["uid"], stored["resourceVersion"], stored["request"])
    return None


def claim_metadata(request: Request, server: GameServer) -> Json:
    """The metadata of a Lease that claims this version of `server`."""
    claim = {
        "version": _VERSION,
        "server": name_of(server),
        "uid": server["metadata"]["uid"],
        "resourceVersion": server["metadata"]["resourceVersion"],
        "request": fingerprint(request),
    }
    # The server owns the Lease, so Kubernetes deletes the two together.
    owner = {**owner_reference(server), "controller": False, "blockOwnerDeletion": False}
    return {"annotations": {names.CLAIM_ANNOTATION: json.dumps(claim)}, "ownerReferences": [owner]}
