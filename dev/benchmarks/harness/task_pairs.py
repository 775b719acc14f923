"""Each public module's tasks, beside the `kubernetes.core` task that an operator would write in their place."""

import copy
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL

_CHANGED, _UNCHANGED = "done is changed", "done is not changed"
_AGONES = {"api_version": "agones.dev/v1"}
_IMAGE_PATH = "/spec/template/spec/template/spec/containers/0/image"


@dataclass(frozen=True)
class Call:
    module: str
    expected: str
    options: Json


@dataclass(frozen=True)
class Pair:
    case: str
    ours: Call
    theirs: Call

    @property
    def title(self) -> str:
        return f"{self.ours.module}, {self.case}"


def pairs(running: Json, name: str, folder: Path, empty_node: str) -> Iterator[Pair]:
    """One round of tasks, in the order in which they must run. Its objects are called `name`.

    `running` is the manifest of a fleet that has a Ready server for each round.
    """
    namespace, running_name = running["metadata"]["namespace"], running["metadata"]["name"]
    here = {"name": name, "namespace": namespace}
    # Without servers, no controller competes with the tasks for the processor.
    fleet = running | {"metadata": here, "spec": running["spec"] | {"replicas": 0}}
    yield from _fleets(fleet, running)
    *autoscaling, removal = _life("fleet_autoscaler", _autoscaler(here, "none"), {"fleetName": "other"})
    yield from (*autoscaling, *_reading(running_name, namespace), removal)
    yield from _life("allocation_policy", _policy(here), {"weight": 2})
    yield from _servers(fleet)
    yield from _folder(fleet, folder / f"{name}.yml")
    yield _allocation(running_name, namespace)
    yield from _drain(empty_node)


def _apply(module: str, case: str, expected: str, manifest: Json) -> Pair:
    return _alike(module, case, expected, {"definition": manifest})


def _alike(module: str, case: str, expected: str, options: Json) -> Pair:
    # k8s can report a change once a controller has written to the object.
    theirs = "done.result is mapping" if expected == _UNCHANGED else expected
    return Pair(case, Call(module, expected, options), Call("k8s", theirs, options))


def _remove(module: str, manifest: Json) -> Pair:
    return _alike(module, "removed", _CHANGED, {"definition": manifest, "state": "absent"})


def _life(module: str, manifest: Json, change: Json) -> Iterator[Pair]:
    yield _apply(module, "created", _CHANGED, manifest)
    yield _apply(module, "unchanged", _UNCHANGED, manifest)
    yield _apply(module, "changed", _CHANGED, manifest | {"spec": manifest["spec"] | change})
    yield _remove(module, manifest)


def _with_image(fleet: Json, image: str) -> Json:
    fleet = copy.deepcopy(fleet)
    fleet["spec"]["template"]["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return fleet


def _fleets(fleet: Json, running: Json) -> Iterator[Pair]:
    here, kind = fleet["metadata"], _AGONES | {"kind": "Fleet"}
    yield _apply("fleet", "unchanged", _UNCHANGED, running)
    yield _apply("fleet", "created", _CHANGED, fleet)
    yield _apply("fleet", "new template", _CHANGED, _with_image(fleet, "example.com/arena:2"))
    patch = [{"op": "replace", "path": _IMAGE_PATH, "value": "example.com/arena:3"}]
    yield Pair(
        "new image",
        Call("fleet", _CHANGED, here | {"image": "example.com/arena:3"}),
        Call("k8s_json_patch", _CHANGED, here | kind | {"patch": patch}),
    )
    yield _remove("fleet", fleet)


def _servers(fleet: Json) -> Iterator[Pair]:
    here, labels = fleet["metadata"], {"labels": {"round": "1"}}
    server = {"apiVersion": "agones.dev/v1", "kind": "GameServer", "metadata": here}
    whole = server | {"spec": fleet["spec"]["template"]["spec"]}
    yield _apply("gameserver", "created", _CHANGED, whole)
    yield _apply("gameserver", "unchanged", _UNCHANGED, whole)
    yield Pair(
        "changed",
        Call("gameserver_patch", _CHANGED, here | labels),
        Call("k8s", _CHANGED, {"state": "patched", "definition": server | {"metadata": here | labels}}),
    )
    yield _remove("gameserver", whole)


def _folder(fleet: Json, file: Path) -> Iterator[Pair]:
    here = fleet["metadata"] | {"name": f"{fleet['metadata']['name']}-file"}
    # The autoscaler is another fleet's, or it would start servers.
    file.write_text("\n---\n".join(map(json.dumps, [fleet | {"metadata": here}, _autoscaler(here, "none")])))
    for case, expected in (("two created", _CHANGED), ("two unchanged", _UNCHANGED)):
        yield _alike("manifests", case, expected, {"src": str(file)})


def _reading(fleet: str, namespace: str) -> Iterator[Pair]:
    def pair(module: str, options: Json, their_options: Json) -> Pair:
        theirs = Call("k8s_info", "done.resources | length > 0", their_options | {"namespace": namespace})
        return Pair("read", Call(module, "done.count > 0", options | {"namespace": namespace}), theirs)

    yield pair("fleet_info", {"name": fleet}, _AGONES | {"kind": "Fleet", "name": fleet})
    members = {"kind": "GameServer", "label_selectors": [f"{FLEET_LABEL}={fleet}"]}
    yield pair("gameserver_info", {"fleet": fleet}, _AGONES | members)
    yield pair("fleet_autoscaler_info", {}, {"api_version": "autoscaling.agones.dev/v1", "kind": "FleetAutoscaler"})
    theirs = Call("k8s_cluster_info", "done.apis | length > 0", {})
    yield Pair("read", Call("cluster_info", "done.healthy is boolean", {}), theirs)


def _allocation(fleet: str, namespace: str) -> Pair:
    request = {
        "apiVersion": "allocation.agones.dev/v1",
        "kind": "GameServerAllocation",
        "metadata": {"namespace": namespace, "generateName": "match-"},
        "spec": {"selectors": [{"matchLabels": {FLEET_LABEL: fleet}}]},
    }
    ours = Call("allocation", "done.outcome == 'Allocated'", {"fleet": fleet, "namespace": namespace})
    return Pair("one server", ours, Call("k8s", "done.result.status.state == 'Allocated'", {"definition": request}))


def _drain(node: str) -> Iterator[Pair]:
    for case, ours, theirs in (("drained", "drained", "drain"), ("opened", "open", "uncordon")):
        yield Pair(
            case,
            Call("node_drain", _CHANGED, {"name": node, "state": ours}),
            Call("k8s_drain", _CHANGED, {"name": node, "state": theirs}),
        )


def _autoscaler(metadata: Json, fleet: str) -> Json:
    spec = {"fleetName": fleet, "policy": {"type": "Buffer", "buffer": {"bufferSize": 2, "maxReplicas": 10}}}
    return {"apiVersion": "autoscaling.agones.dev/v1", "kind": "FleetAutoscaler", "metadata": metadata, "spec": spec}


def _policy(metadata: Json) -> Json:
    cluster = {"clusterName": "east", "namespace": metadata["namespace"], "secretName": "east"}
    return {
        "apiVersion": "multicluster.agones.dev/v1",
        "kind": "GameServerAllocationPolicy",
        "metadata": metadata,
        "spec": {"priority": 1, "weight": 1, "connectionInfo": cluster},
    }
