"""A Fleet's total of allocations: what its retired servers had, plus what its present ones have.

A deleted server is retired exactly once. One status write adds its count to `ledger.retired` and lists its uid in
`ledger.counted`; only then may its finalizer go, and once it is gone so does its uid. `ledger.version` is the newest
GameServer version that the last writer had seen, so that a leader with an older cache does not write.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..kube.objects import dig, is_deleting, version_of
from ..kube.shapes import Fleet, FleetStatus, GameServer
from ..servers.allocation_count import allocation_count

MAX_RETIRED_PER_WRITE = 1000


def totals(
    fleet: Fleet, servers: Sequence[GameServer], position: int, has_pod: Callable[[GameServer], bool]
) -> FleetStatus | None:
    """The status fields, from a cache that has seen every change up to `position`; None if that is too old."""
    ledger = dig(fleet, "status", "ledger") or {}
    # A version above the Fleet's own comes from another cluster, by way of a backup.
    if position < int(ledger.get("version") or 0) <= version_of(fleet):
        return None
    counted_before = set(ledger.get("counted") or ())
    counted, retired, live, room = [], ledger.get("retired") or 0, 0, MAX_RETIRED_PER_WRITE
    for server in servers:
        uid = server["metadata"]["uid"]
        if uid in counted_before:
            counted.append(uid)
        elif (count := allocation_count(server)) and room and is_deleting(server) and not has_pod(server):
            counted.append(uid)
            retired += count
            room -= 1
        else:
            live += count

    # The total never falls. Agones may have counted some, and someone may have removed a server's finalizer or label.
    stored = dig(fleet, "status", "totalAllocations")
    total = max(retired + live, stored or 0, dig(fleet, "status", "allocations") or 0)
    fields: FleetStatus = {"totalAllocations": total, "allocations": total}
    if (total, total - live, set(counted)) != (stored, ledger.get("retired"), counted_before):
        seen = max([position, *map(version_of, servers)])
        fields["ledger"] = {"retired": total - live, "counted": sorted(counted), "version": str(seen)}
    return fields


def counted_uids(fleet: Fleet | None) -> list[str]:
    return dig(fleet, "status", "ledger", "counted") or []


def may_disappear(server: GameServer, fleet: Fleet | None) -> bool:
    """Whether its Fleet's total no longer needs this deleted server."""
    if fleet is None or is_deleting(fleet) or not allocation_count(server):
        return True
    return server["metadata"]["uid"] in counted_uids(fleet)
