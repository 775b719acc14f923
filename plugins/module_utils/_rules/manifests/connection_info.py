"""Checks the allocation_policy module's description of a cluster, and spells it as a manifest does."""

from __future__ import annotations

import base64
import re
from typing import TypedDict

from ..errors import InvalidError
from ..fields import shown
from ..kube import syntax

_ENDPOINT = re.compile(r"(?:[-\w.]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?", re.ASCII)


class ConnectionOptions(TypedDict):
    cluster_name: str
    namespace: str
    allocation_endpoints: list[str] | None
    secret_name: str | None
    server_ca: str | None


def connection_from(given: ConnectionOptions) -> dict[str, object]:
    """An option that is not given becomes null, which removes the field whoever set it."""
    # An unset variable would otherwise send another cluster's matches here.
    if given["allocation_endpoints"] == []:
        raise InvalidError("connection_info.allocation_endpoints", "is empty; leave it out to mean this cluster")
    for endpoint in given["allocation_endpoints"] or ():
        if not _ENDPOINT.fullmatch(endpoint):
            raise InvalidError("connection_info.allocation_endpoints", f"{shown(endpoint)} must be host or host:port")
    authority = given["server_ca"]
    if authority is not None and ("-----BEGIN CERTIFICATE-----" not in authority or "PRIVATE KEY" in authority):
        raise InvalidError("connection_info.server_ca", "must be certificates as PEM text: no path, base64 or key")
    return {
        "clusterName": given["cluster_name"],
        "namespace": syntax.check_namespace(given["namespace"], "connection_info.namespace"),
        "allocationEndpoints": given["allocation_endpoints"],
        "secretName": given["secret_name"],
        "serverCa": authority and base64.b64encode(authority.encode()).decode(),
    }
