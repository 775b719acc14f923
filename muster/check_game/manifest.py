"""The GameServer that a studio's Fleet or GameServer manifest describes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible_collections.muster.agones.plugins.module_utils import _documents
from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.fields import INT64_MAX, shown
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.cleaning import cleaned, objects_in
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.kinds import resource_to_apply
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.schema import conform, did_you_mean
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.counters_and_lists import MAX_LIST_CAPACITY

_FIELD = "--manifest"
_INT32_MAX = 2**31 - 1


def _closed(*unread: str, **fields: Json) -> Json:
    """A mapping in which a misspelt field is refused, since the game would be judged by a default in its place."""
    return {"type": "object", "properties": {name: {} for name in unread} | fields}


def _open(**fields: Json) -> Json:
    return _closed(**fields) | {"additionalProperties": True}


def _map_of(value: Json) -> Json:
    return {"type": "object", "additionalProperties": value}


def _list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


# The CRDs' schemas come from a cluster, and the check has none. These are the types of the fields that it reads.
_TEXT: Json = {"type": "string"}
_NUMBER: Json = {"type": "integer"}
_METADATA = _open(name=_TEXT, namespace=_TEXT, labels=_map_of(_TEXT), annotations=_map_of(_TEXT))
_VARIABLE = _closed(name=_TEXT, value=_TEXT, valueFrom=_open(fieldRef=_open(fieldPath=_TEXT)))
_CONTAINER = _open(name=_TEXT, command=_list_of(_TEXT), args=_list_of(_TEXT), env=_list_of(_VARIABLE))
_POD_SPEC = _open(containers=_list_of(_CONTAINER), terminationGracePeriodSeconds=_NUMBER, restartPolicy=_TEXT)
_PORT = _closed(
    "range",
    name=_TEXT,
    container=_TEXT,
    containerPort=_NUMBER,
    hostPort=_NUMBER,
    portPolicy=_TEXT | {"enum": ["Dynamic", "Static", "Passthrough", "None"]},
    protocol=_TEXT | {"enum": ["UDP", "TCP", "TCPUDP"]},
)
_SPEC = _closed(
    "scheduling",
    "immutableReplicas",
    container=_TEXT,
    eviction=_closed(safe=_TEXT),
    ports=_list_of(_PORT),
    health=_closed(
        disabled={"type": "boolean"}, initialDelaySeconds=_NUMBER, periodSeconds=_NUMBER, failureThreshold=_NUMBER
    ),
    sdkServer=_closed("logLevel", grpcPort=_NUMBER, httpPort=_NUMBER),
    counters=_map_of(_closed(count=_NUMBER, capacity=_NUMBER)),
    lists=_map_of(_closed(capacity=_NUMBER, values=_list_of(_TEXT))),
    players=_closed(initialCapacity=_NUMBER),
    template=_closed(metadata=_METADATA, spec=_POD_SPEC),
)
_SERVER = _open(metadata=_METADATA, spec=_SPEC)
_FLEET = _open(metadata=_METADATA, spec=_open(template=_closed(metadata=_METADATA, spec=_SPEC)))


def default_server() -> GameServer:
    """What a game gets without a manifest: every default, and a port that the SDK tells it."""
    return {
        "metadata": {"name": "check-game", "namespace": "default"},
        "spec": {
            "ports": [{"name": "default", "portPolicy": "Passthrough"}],
            "template": {"spec": {"containers": [{"name": "game"}]}},
        },
    }


def read_server(path: Path, name: str | None, warn: Callable[[str], None]) -> GameServer:
    try:
        with path.open("rb") as file:
            content = file.read(_documents.MAX_BYTES + 1)
    except OSError as error:
        raise InvalidError(_FIELD, f"cannot read {path}: {error.strerror}") from None
    documents = _documents.parse(_documents.decode(content, str(path), _FIELD), _FIELD, warn)
    document = _chosen(objects_in(documents, _FIELD), name)
    is_fleet = document["kind"] == FLEETS.kind
    given = cleaned(document, FLEETS) if is_fleet else cleaned(document, GAMESERVERS)
    manifest = _without_nulls(conform(given, _FLEET if is_fleet else _SERVER, {}))

    template = (dig(manifest, "spec", "template") or {}) if is_fleet else manifest
    _check_spec(template.get("spec", {}), "spec.template.spec" if is_fleet else "spec")
    own_name = manifest["metadata"].get("name") or "check-game"
    return {
        "metadata": {
            "name": f"{own_name}-check" if is_fleet else own_name,
            "namespace": manifest["metadata"].get("namespace") or "default",
            "labels": (dig(template, "metadata", "labels") or {}) | ({names.FLEET_LABEL: own_name} if is_fleet else {}),
            "annotations": dig(template, "metadata", "annotations") or {},
        },
        "spec": template["spec"],
    }


def _chosen(documents: list[Json], name: str | None) -> Json:
    # A manifest with no kind is a Fleet, as for the fleet module.
    documents = [{"kind": FLEETS.kind} | each for each in documents]
    games = [each for each in documents if resource_to_apply(each) in (FLEETS, GAMESERVERS)]
    if not games:
        kinds = ", ".join(sorted({shown(each["kind"]) for each in documents})) or "nothing"
        raise InvalidError(_FIELD, f"holds no Fleet, and no GameServer outside a Fleet; it holds {kinds}")
    found = [str(dig(each, "metadata", "name")) for each in games]
    if name is not None and name not in found:
        raise InvalidError("--name", f"no Fleet or GameServer is named {shown(name)}; {did_you_mean(name, found)}")
    first, *others = [each for each, its_name in zip(games, found, strict=True) if name in (None, its_name)]
    if any(each != first for each in others):
        advice = "choose one with --name" if name is None and len(set(found)) > 1 else "give each its own name"
        raise InvalidError(_FIELD, f"holds several games ({', '.join(found)}); {advice}")
    return first


def _without_nulls(value: object, name: str = "") -> Any:
    if isinstance(value, dict):
        # A counter or list that is only named gets its defaults.
        entries = {key: item or {} for key, item in value.items()} if name in ("counters", "lists") else value
        return {key: _without_nulls(item, key) for key, item in entries.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _check_spec(spec: Json, path: str) -> None:
    containers = dig(spec, "template", "spec", "containers")
    if not containers:
        raise InvalidError(f"{path}.template.spec.containers", "is required; check the manifest's indentation")
    for at, container in enumerate(containers):
        if not all(each.get("name") for each in (container, *container.get("env", ()))):
            raise InvalidError(f"{path}.template.spec.containers[{at}]", "it and each of its env entries need a name")
    known = [each["name"] for each in containers]
    if len(known) > 1 and spec.get("container") not in known:
        raise InvalidError(f"{path}.container", f"must name the game's container: one of {', '.join(known)}")
    for at, port in enumerate(spec.get("ports", ())):
        if port.get("portPolicy") != "Passthrough":
            _check_range(port.get("containerPort"), f"{path}.ports[{at}].containerPort", 1, 65535)
    limits: dict[tuple[str, ...], int] = {
        ("health", "initialDelaySeconds"): _INT32_MAX,
        ("health", "periodSeconds"): _INT32_MAX,
        ("health", "failureThreshold"): _INT32_MAX,
        ("sdkServer", "grpcPort"): 65535,
        ("sdkServer", "httpPort"): 65535,
        ("template", "spec", "terminationGracePeriodSeconds"): _INT32_MAX,
        ("players", "initialCapacity"): INT64_MAX,
        **{("counters", key, part): INT64_MAX for key in spec.get("counters", ()) for part in ("count", "capacity")},
        **{("lists", key, "capacity"): MAX_LIST_CAPACITY for key in spec.get("lists", ())},
    }
    for field, highest in limits.items():
        _check_range(dig(spec, *field) or 0, ".".join((path, *field)), 0, highest)


def _check_range(value: int | None, field: str, lowest: int, highest: int) -> None:
    if value is None or not lowest <= value <= highest:
        raise InvalidError(field, f"must be a number from {lowest} to {highest}")
