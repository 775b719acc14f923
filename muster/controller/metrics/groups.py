"""How figures of servers are grouped: by namespace and Fleet."""

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import fleet_key
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServer
from muster.kube import Cache
from muster.service.metrics import NO_FLEET

GROUP = ("namespace", "fleet_name")


def group_of(server: GameServer, fleets: Cache[Fleet]) -> Key:
    """A label that names no Fleet counts as none, so labels cannot create endless series."""
    group = fleet_key(server)
    return group if fleets.get(group) else (group[0], NO_FLEET)
