"""Allocates and changes servers, as a matchmaker or a sidecar would."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import urllib3

from ansible_collections.muster.agones.plugins.module_utils._kube.client import retry_conflicts
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from tests.support.fleets import has_pod_ip
from tests.support.waiting import eventually

_http = urllib3.PoolManager(maxsize=64, retries=False, timeout=150)


def post(url, body, *, method="POST", route="/gameserverallocation"):
    """Returns (status, reply)."""
    reply = _http.request(method, url + route, body=body if isinstance(body, bytes) else json.dumps(body))
    return reply.status, reply.json()


def from_fleet(namespace, fleet="arena", **fields):
    return {"namespace": namespace, "gameServerSelectors": [{"matchLabels": {"agones.dev/fleet": fleet}}]} | fields


def allocate(url, namespace, fleet="arena", **fields):
    status, reply = post(url, from_fleet(namespace, fleet, **fields))
    assert status == 200, reply
    return reply["gameServerName"]


def at_once(call, items, clients=50):
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(call, items))


def change(api, namespace, name, patch_for):
    """A conditional write that tries again, because the controller may write between the read and the patch."""
    return retry_conflicts(
        lambda: api.patch(GAMESERVERS, namespace, name, patch_for(api.get(GAMESERVERS, namespace, name)))
    )


def sdk_allocate(api, namespace, name):
    return change(api, namespace, name, lambda server: states.allocated_patch(server, time.time()))


def set_state(api, namespace, name, state):
    return api.patch(GAMESERVERS, namespace, name, {"status": {"state": state}})


def state_now(api, namespace, name):
    server = api.get(GAMESERVERS, namespace, name)
    return server and states.state_of(server)


def wait_state(api, namespace, name, state, timeout=60):
    """`state` None waits until the server is gone, and Ready until the controller has made its last write."""

    def reached():
        server = api.get(GAMESERVERS, namespace, name)
        assert (server and states.state_of(server)) == state
        if state == states.READY:
            assert has_pod_ip(server) or not api.get(PODS, namespace, name)
        return True

    eventually(reached, timeout)
    return api.get(GAMESERVERS, namespace, name)


def scale(api, namespace, replicas, fleet="arena"):
    api.patch(FLEETS, namespace, fleet, {"spec": {"replicas": replicas}}, subresource="scale")


def condition(api, namespace, kind, status="True", fleet="arena"):
    """The Fleet's condition of this type, if it is about the current spec and has this status."""
    current = api.get(FLEETS, namespace, fleet)
    wanted = {"type": kind, "status": status, "observedGeneration": current["metadata"]["generation"]}
    return next((each for each in dig(current, "status", "conditions") or () if wanted.items() <= each.items()), None)
