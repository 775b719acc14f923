"""Private. Finding and removing a Fleet's autoscalers, and leaving its size to them."""

from __future__ import annotations

from collections.abc import Callable

from ..._kube.client import Client
from ..._kube.errors import ForbiddenError, NotInstalledError
from ..._rules.autoscaling.autoscalers import fleet_key_of, holder_among
from ..._rules.kube.objects import Json, Key, is_deleting, key_of, name_of
from ..._rules.kube.resources import FLEET_AUTOSCALERS
from ..._rules.kube.shapes import FleetAutoscaler
from ..._rules.manifests.merging import content_of
from ..._rules.manifests.updates import fleet_update


def autoscalers_of(client: Client, fleet: Key) -> list[Json]:
    try:
        return [each for each in client.list(FLEET_AUTOSCALERS, fleet[0]) if fleet_key_of(each) == fleet]
    except NotInstalledError:
        return []


def remove_autoscaler(client: Client, autoscaler: FleetAutoscaler) -> bool:
    """Whether that was a change."""
    same = {"uid": autoscaler["metadata"]["uid"]}
    return not is_deleting(autoscaler) and client.delete(FLEET_AUTOSCALERS, *key_of(autoscaler), preconditions=same)


def removal_diff(autoscaler: FleetAutoscaler) -> Json:
    header = f"FleetAutoscaler {'/'.join(key_of(autoscaler))}"
    return {"before": content_of(autoscaler), "after": {}, "before_header": header, "after_header": header}


class AutoscaledUpdate:
    """Updates a Fleet, but for its size if an autoscaler holds that. A manifest's number would shrink a busy fleet."""

    def __init__(self, client: Client, warn: Callable[[str], None]) -> None:
        self._client = client
        self._warn = warn
        self._left: dict[Key, Json] = {}

    def __call__(self, stored: Json, content: Json) -> Json:
        key, current, asked = key_of(stored), stored["spec"].get("replicas") or 0, content["spec"].get("replicas") or 0
        self._left.pop(key, None)
        if asked != current and (holder := self._holder(key)):
            self._left[key] = {
                "name": key[1],
                "namespace": key[0],
                "autoscaler": name_of(holder),
                "replicas": current,
                "ignored_replicas": asked,
            }
            content = content | {"spec": content["spec"] | {"replicas": current}}
        return fleet_update(stored, content)

    def report(self) -> Json:
        left = list(self._left.values())
        sentence = (
            "Fleet {namespace}/{name} stays at {replicas} replicas, not {ignored_replicas}, "
            "because FleetAutoscaler {autoscaler} sets its size."
        )
        return {"autoscaled": left} | ({"msg": " ".join(map(sentence.format_map, left))} if left else {})

    def _holder(self, fleet: Key) -> Json | None:
        try:
            return holder_among(autoscalers_of(self._client, fleet))
        except ForbiddenError:
            self._warn("These credentials cannot list FleetAutoscalers, so replicas is set even if one holds it.")
            return None
