"""The SDK's messages, from stored objects and as JSON."""

from collections.abc import Mapping

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from ansible_collections.muster.agones.plugins.module_utils._rules.kube import shapes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import parse_timestamp
from muster.sidecar.proto.stable_pb2 import GameServer


def gameserver_message(server: shapes.GameServer) -> GameServer:
    """Fields that this release does not know are left out. None leaves a field at its default."""
    metadata, status = server["metadata"], server.get("status") or {}
    health = dig(server, "spec", "health") or {}
    players = status.get("players")
    return GameServer(
        object_meta=GameServer.ObjectMeta(
            **_only(metadata, "name", "namespace", "uid", "generation", "annotations", "labels"),
            resource_version=metadata["resourceVersion"],
            creation_timestamp=int(parse_timestamp(metadata.get("creationTimestamp")) or 0),
            deletion_timestamp=int(parse_timestamp(metadata.get("deletionTimestamp")) or 0),
        ),
        spec=GameServer.Spec(
            health=GameServer.Spec.Health(
                disabled=health.get("disabled", False),
                period_seconds=health.get("periodSeconds", 0),
                failure_threshold=health.get("failureThreshold", 0),
                initial_delay_seconds=health.get("initialDelaySeconds", 0),
            )
        ),
        status=GameServer.Status(
            **_only(status, "state", "address"),
            addresses=[
                GameServer.Status.Address(**_only(each, "type", "address")) for each in status.get("addresses") or ()
            ],
            ports=[GameServer.Status.Port(**_only(each, "name", "port")) for each in status.get("ports") or ()],
            players=GameServer.Status.PlayerStatus(**_only(players, "count", "capacity", "ids")) if players else None,
            counters={
                key: GameServer.Status.CounterStatus(**_only(entry, "count", "capacity"))
                for key, entry in (status.get("counters") or {}).items()
            },
            lists={
                key: GameServer.Status.ListStatus(**_only(entry, "capacity", "values"))
                for key, entry in (status.get("lists") or {}).items()
            },
        ),
    )


def as_json(message: Message) -> Json:
    """As Agones writes it: the .proto files' names, and unset fields too."""
    document = MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
    if isinstance(message, GameServer):
        document["status"].setdefault("players", None)
    return document


def _only(source: Mapping[str, object], *fields: str) -> Json:
    return {field: source.get(field) for field in fields}
