"""Plays a newer release: adds a field at many depths of each CRD, and writes objects that have it.

`python -m tests.support.install.newer_release` prepares the sandbox of the Molecule scenario of that name.
"""

import copy
import os

from ansible_collections.muster.agones.plugins.module_utils._kube.client import retry_conflicts
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional, difference
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATION_POLICIES,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NODES,
    Resource,
)
from tests.support.clusters.api import Api
from tests.support.fleets import wait_ready
from tests.support.games.example_game import arena_fleet, arena_server
from tests.support.servers import wait_state
from tests.support.waiting import eventually

FIELD = "fromTheFuture"
SPACE = "default"

_CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
# `*` is every entry of a list or map.
_SPEC = ("spec", "spec.ports.*", "spec.lists.*", "spec.counters.*", "spec.health")
_TEMPLATE = tuple(f"spec.template.{place}" for place in _SPEC)
PLACES = {
    GAMESERVERS: (*_SPEC, "status", "status.ports.*", "status.addresses.*", "status.lists.*", "status.counters.*"),
    GAMESERVER_SETS: ("spec", *_TEMPLATE, "status", "status.conditions.*"),
    FLEETS: ("spec", *_TEMPLATE, "status", "status.conditions.*"),
    FLEET_AUTOSCALERS: ("spec", "spec.policy.buffer", "status", "status.conditions.*"),
    ALLOCATION_POLICIES: ("spec", "spec.connectionInfo"),
}


def parts_at(obj, place):
    parts = [obj]
    for step in place.split("."):
        if step == "*":
            parts = [entry for part in parts for entry in (part.values() if isinstance(part, dict) else part)]
        else:
            parts = [part[step] for part in parts if step in part]
    return parts


def lost(obj, places):
    """The places that lack the field, or are gone altogether."""
    return [place for place in places if {part.get(FIELD) for part in parts_at(obj, place)} != {place.split(".")[-1]}]


def spec_places(resource):
    return [place for place in PLACES[resource] if place.startswith("spec")]


def marked(obj, places):
    obj = copy.deepcopy(obj)
    for place in places:
        for part in parts_at(obj, place):
            part[FIELD] = place.split(".")[-1]
    return obj


def extend_crd(api, resource):
    name = f"{resource.plural}.{resource.api_version.partition('/')[0]}"
    versions = api.get(_CRDS, None, name)["spec"]["versions"]
    for place in PLACES[resource]:
        schema = versions[0]["schema"]["openAPIV3Schema"]
        for step in place.split("."):
            schema = (
                (schema.get("items") or schema["additionalProperties"]) if step == "*" else schema["properties"][step]
            )
        schema["properties"][FIELD] = {"type": "string"}
    api.patch(_CRDS, None, name, {"spec": {"versions": versions}})


def create(api, resource, manifest, **options):
    def once_the_schema_has_it():
        try:
            return api.create(resource, SPACE, marked(manifest, spec_places(resource)), **options)
        except RejectedError as error:
            raise AssertionError(error) from None

    return eventually(once_the_schema_has_it)


def mark_stored(api, resource, obj):
    def attempt(subresource):
        stored = api.get(resource, *key_of(obj))
        patch = conditional(stored, difference(stored, marked(stored, PLACES[resource])))
        return api.patch(resource, *key_of(obj), patch, subresource=subresource)

    after = retry_conflicts(lambda: attempt(None))
    if resource in (GAMESERVER_SETS, FLEETS, FLEET_AUTOSCALERS):
        after = retry_conflicts(lambda: attempt("status"))
    assert lost(after, PLACES[resource]) == [], after


def prepare(api):
    for resource in PLACES:
        extend_crd(api, resource)
    # Everything starts on node-1, so that a drain meets both a match and idle servers.
    api.patch(NODES, None, "node-2", {"spec": {"unschedulable": True}})
    more = {"counters": {"rooms": {"capacity": 5}}, "health": {"periodSeconds": 10}}
    fleet = arena_fleet(2)
    fleet["spec"]["template"]["spec"] |= more
    # A set's template cannot change, so its schema must have the field before the controller makes one.
    create(api, GAMESERVER_SETS, fleet | {"kind": GAMESERVER_SETS.kind}, dry_run=True)
    create(api, GAMESERVERS, arena_server("solo", **more))
    create(api, FLEETS, fleet)
    policy = {"type": "Buffer", "buffer": {"bufferSize": 1, "maxReplicas": 2}}
    create(api, FLEET_AUTOSCALERS, {"metadata": {"name": "spare"}, "spec": {"fleetName": "spare", "policy": policy}})
    here = {"priority": 1, "weight": 1, "connectionInfo": {"clusterName": "here", "namespace": SPACE}}
    create(api, ALLOCATION_POLICIES, {"metadata": {"name": "here"}, "spec": here})

    # The controllers made these from the template, and must have passed on what they do not know.
    for server in wait_ready(api, SPACE, "arena", 2):
        assert lost(server, _SPEC) == [], server
    wait_state(api, SPACE, "solo", "Ready")
    for resource in PLACES:
        for obj in api.list(resource, SPACE):
            mark_stored(api, resource, obj)


if __name__ == "__main__":
    prepare(Api(f"{os.environ['MUSTER_SANDBOX']}/kubeconfig"))
