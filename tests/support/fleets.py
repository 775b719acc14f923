"""Manifests to test with."""

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import API_VERSION, FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import READY, state_of
from tests.support.waiting import eventually

# The option --game-image replaces this.
IMAGE = "example.com/arena:1"


def server_spec(*, image=None, simulate=None, simulate_seconds=None, **fields):
    """A GameServer's spec; `fields` replace its own. `simulate` is slow, never or crash."""
    template = {"spec": {"containers": [{"name": "game", "image": IMAGE if image is None else image}]}}
    if simulate:
        template["metadata"] = {"annotations": {"muster/simulate": simulate}}
        if simulate_seconds is not None:
            template["metadata"]["annotations"]["muster/simulate-seconds"] = str(simulate_seconds)
    return {"ports": [{"name": "default", "containerPort": 7654}], "template": template} | fields


def gameserver(name="solo", **options):
    """`options` are those of `server_spec`."""
    return {"apiVersion": API_VERSION, "kind": "GameServer", "metadata": {"name": name}, "spec": server_spec(**options)}


def fleet(name="arena", replicas=2, *, scheduling=None, labels=None, annotations=None, **options):
    """`labels` and `annotations` go on the servers; `options` are those of `server_spec`."""
    spec = {"replicas": replicas, "template": {"spec": server_spec(**options)}}
    if metadata := {part: given for part, given in (("labels", labels), ("annotations", annotations)) if given}:
        spec["template"]["metadata"] = metadata
    if scheduling:
        spec["scheduling"] = scheduling
    return {"apiVersion": API_VERSION, "kind": "Fleet", "metadata": {"name": name}, "spec": spec}


def limits(**given):
    """claim_seconds=5 becomes the annotation muster/claim-seconds."""
    return {f"muster/{key.replace('_', '-')}": str(value) for key, value in given.items()}


def servers_of(api, namespace, name, state=None):
    servers = api.list(GAMESERVERS, namespace, labels=f"{FLEET_LABEL}={name}")
    return [server for server in servers if state in (None, state_of(server))]


def has_pod_ip(server):
    """The controller writes this last. It can come after Ready, and would then conflict with a test's own write."""
    return any(address["type"] == "PodIP" for address in dig(server, "status", "addresses") or ())


def wait_ready(api, namespace, name, count, timeout=90):
    """Wait until exactly `count` of the fleet's servers are Ready and its status says so, and return them."""
    ready = []

    def settled():
        status = dig(api.get(FLEETS, namespace, name), "status")
        assert status, f"fleet {name} has no status"
        assert status.get("readyReplicas", 0) == count, f"fleet {name} should have {count} Ready: {status}"
        ready[:] = servers_of(api, namespace, name, READY)
        return len(ready) == count and all(map(has_pod_ip, ready))

    eventually(settled, timeout)
    return ready
