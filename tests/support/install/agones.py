"""A cluster in the state that Agones leaves it in. Nothing of Agones runs."""

import base64

from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    CRDS,
    SERVICE_MONITORS,
    condition,
    locate,
    resource_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of, owner_reference
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
)
from tests.support.waiting import eventually

SYSTEM = "agones-system"
SIDECAR = "example.com/agones-sdk:1.60.0"
NODE_PORT = 30443
TEMPLATE_TEXT = "{{ 6 * 7 }} {% broken"
_VERSION = {"agones.dev/sdk-version": "1.60.0"}
# Agones' webhook stores a typed copy, with nulls and empty values.
_POD = {
    "metadata": {"creationTimestamp": None},
    "spec": {"containers": [{"name": "game", "image": "example.com/arena:1", "resources": {}}]},
}
_SPEC = {"ports": [{"name": "default", "containerPort": 7654}], "health": {}, "sdkServer": {}, "template": _POD}
_TEMPLATE = {"metadata": {"creationTimestamp": None}, "spec": _SPEC}


def _create(api, api_version, kind, name, namespace=None, metadata=None, **fields):
    metadata = {"name": name, "namespace": namespace} | (metadata or {})
    obj = {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields
    return api.create(resource_of(obj), namespace, obj)


def create_crds(api):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for resource in (GAMESERVERS, GAMESERVER_SETS, FLEETS, SERVICE_MONITORS):
        group = resource.api_version.partition("/")[0]
        version = {"name": "v1", "served": True, "storage": True, "schema": schema}
        version["subresources"] = {} if resource is GAMESERVERS else {"status": {}}
        names = {"kind": resource.kind, "plural": resource.plural}
        spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
        crd = _create(api, CRDS.api_version, CRDS.kind, f"{resource.plural}.{group}", spec=spec)
        eventually(lambda crd=crd: condition(api.get(*locate(crd)), "Established").get("status") == "True")


def create_fleet(api, states, allocations):
    """Fleet arena in namespace default, with a server in each state, on ports from 7100."""
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    spec = {"replicas": len(states), "scheduling": "Packed", "template": _TEMPLATE}
    metadata = {"annotations": _VERSION}
    fleet = _create(api, "agones.dev/v1", "Fleet", "arena", "default", metadata, spec=spec | {"strategy": rolling})
    api.patch(*locate(fleet), {"status": {"allocations": allocations}}, subresource="status")
    metadata = {"labels": {"agones.dev/fleet": "arena"}, "ownerReferences": [owner_reference(fleet)]}
    owner = _create(api, "agones.dev/v1", "GameServerSet", "arena-x7k2p", "default", metadata, spec=spec)
    return [_create_server(api, owner, state, 7100 + number) for number, state in enumerate(states)]


def _create_server(api, owner, state, port):
    name = f"{name_of(owner)}-{port}"
    ports = {"range": "default", "portPolicy": "Dynamic", "container": "game", "protocol": "UDP", "hostPort": port}
    spec = _SPEC | {
        "container": "game",
        "ports": [_SPEC["ports"][0] | ports],
        "health": {"periodSeconds": 5, "failureThreshold": 3, "initialDelaySeconds": 5},
        "scheduling": "Packed",
        "sdkServer": {"logLevel": "Info", "grpcPort": 9357, "httpPort": 9358},
        "eviction": {"safe": "Never"},
        "immutableReplicas": 1,
    }
    status = {
        "state": state,
        "ports": [{"name": "default", "port": port}],
        "address": "127.0.1.1",
        "addresses": [{"type": "InternalIP", "address": "127.0.1.1"}],
        "nodeName": "node-1",
        "reservedUntil": None,
        "players": None,
        "eviction": {"safe": "Never"},
        "immutableReplicas": 1,
    }
    metadata = {
        "labels": {"agones.dev/fleet": "arena", "agones.dev/gameserverset": name_of(owner)},
        "annotations": _VERSION,
        "finalizers": ["agones.dev/controller"],
        "ownerReferences": [owner_reference(owner)],
    }
    server = _create(api, "agones.dev/v1", "GameServer", name, "default", metadata, spec=spec, status=status)
    game = _POD["spec"]["containers"][0] | {"ports": [{"containerPort": 7654, "hostPort": port, "protocol": "UDP"}]}
    sidecar = {"name": "agones-gameserver-sidecar", "image": SIDECAR, "restartPolicy": "Always"}
    metadata = {
        "labels": {"agones.dev/role": "gameserver", "agones.dev/gameserver": name, "agones.dev/safe-to-evict": "false"},
        "annotations": _VERSION | {"agones.dev/container": "game"},
        "ownerReferences": [owner_reference(server)],
    }
    pod = {"nodeName": "node-1", "restartPolicy": "Never", "containers": [game], "initContainers": [sidecar]}
    _create(api, "v1", "Pod", name, "default", metadata, spec=pod)
    return server


def deployment(part, replicas=1, metadata=None, container=None, pod=None, **environment):
    role = "multicluster.agones.dev/role" if part == "allocator" else "agones.dev/role"
    labels = {"app": "agones", role: part}
    env = [{"name": name, "value": value} for name, value in environment.items()]
    container = {"name": f"agones-{part}", "image": f"example.com/agones-{part}:1.60.0", "env": env} | (container or {})
    marks = {"labels": {}, "annotations": {"prometheus.io/scrape": "true"}} | (metadata or {})
    template = {
        "metadata": marks | {"labels": marks["labels"] | labels},
        "spec": {"containers": [container]} | (pod or {}),
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return in_system("apps/v1", "Deployment", f"agones-{part}", spec=spec)


def allocator_service(metadata=None, **spec):
    usual = {"type": "LoadBalancer", "selector": {"multicluster.agones.dev/role": "allocator"}}
    ports = [{"name": "https", "port": 443, "targetPort": 8443}]
    return in_system("v1", "Service", "agones-allocator", metadata, spec=usual | {"ports": ports} | spec)


def in_system(api_version, kind, name, metadata=None, **fields):
    metadata = {"name": name, "namespace": SYSTEM} | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields


def installation():
    """The objects of an operator who has changed a few of the chart's values."""
    noted = {"annotations": {"example.com/note": TEMPLATE_TEXT}}
    ports = [{"name": "https", "port": 443, "targetPort": 8443, "nodePort": NODE_PORT}]
    return [
        deployment("controller", metadata=noted, MIN_PORT="7100", MAX_PORT="7105", NUM_WORKERS="7", LOG_LEVEL="warn"),
        deployment("extensions"),
        deployment("allocator", replicas=3, HTTP_UNALLOCATED_STATUS_CODE="503"),
        allocator_service(ports=ports, loadBalancerSourceRanges=["192.0.2.0/24"]),
        in_system(SERVICE_MONITORS.api_version, SERVICE_MONITORS.kind, "agones-controller-monitor", spec={}),
    ]


def create_control_plane(api, pki):
    """Call this last: nothing answers the webhooks, so no Agones object can be created afterwards."""

    def secret(name, **files):
        data = {key: base64.b64encode((pki.folder / file).read_bytes()).decode() for key, file in files.items()}
        _create(api, "v1", "Secret", name, SYSTEM, data=data)

    _create(api, "v1", "Namespace", SYSTEM)
    secret("allocator-tls", **{"tls.crt": "server.crt", "tls.key": "server.key"})
    secret("allocator-tls-ca", **{"tls-ca.crt": "ca.crt"})
    secret("allocator-client-ca", **{"ca.crt": "ca.crt"})
    for obj in installation():
        api.create(resource_of(obj), obj["metadata"]["namespace"], obj)
    service = {"name": "agones-controller-service", "namespace": SYSTEM}
    for kind, noun in (("Mutating", "mutation"), ("Validating", "validation")):
        hook = {
            "name": f"{noun}s.agones.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": service},
            "rules": [
                {"apiGroups": ["agones.dev"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["*"]}
            ],
        }
        kind = f"{kind}WebhookConfiguration"
        _create(api, "admissionregistration.k8s.io/v1", kind, f"agones-{noun}-webhook", webhooks=[hook])
    spec = {"group": "allocation.agones.dev", "version": "v1", "groupPriorityMinimum": 1000, "versionPriority": 15}
    spec |= {"service": service, "insecureSkipTLSVerify": True}
    _create(api, "apiregistration.k8s.io/v1", "APIService", "v1.allocation.agones.dev", spec=spec)
