"""Private. Finds a Fleet's autoscalers, and leaves the Fleet's size to them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NotRequired, TypedDict

from ..._kube.client import Client
from ..._rules.autoscaling.autoscalers import fleet_key_of, holder_among
from ..._rules.kube.api_errors import ForbiddenError, NotInstalledError
from ..._rules.kube.objects import Key, key_of, name_of
from ..._rules.kube.resources import FLEET_AUTOSCALERS
from ..._rules.kube.shapes import Fleet, FleetAutoscaler, Object, Unstructured
from ..._rules.manifests.pruning import scaled_by
from ..._rules.manifests.updates import fleet_update, with_replicas


def autoscalers_of(client: Client, fleet: Key) -> list[FleetAutoscaler]:
    try:
        return [each for each in client.list(FLEET_AUTOSCALERS, fleet[0]) if fleet_key_of(each) == fleet]
    except NotInstalledError:
        return []


class IgnoredSize(TypedDict):
    name: str
    namespace: str
    autoscaler: str
    replicas: int
    ignored_replicas: int


class AutoscaledReport(TypedDict):
    autoscaled: list[IgnoredSize]
    msg: NotRequired[str]


class AutoscaledUpdate:
    """Updates a Fleet, but keeps its size if an autoscaler sets it. A manifest's number would shrink a busy fleet."""

    def __init__(
        self,
        client: Client,
        warn: Callable[[str], None],
        *,
        coming: Sequence[Object] = (),
        going: Sequence[Object] = (),
    ) -> None:
        """The same task is about to store the autoscalers `coming`, and to delete those `going`."""
        self._coming = coming
        self._replaced = {key_of(each) for each in (*coming, *going)}
        self._client = client
        self._warn = warn
        self._left: dict[Key, IgnoredSize] = {}

    def __call__(self, stored: Fleet, content: Unstructured) -> Unstructured:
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
            content = with_replicas(content, current)
        return fleet_update(stored, content)

    def report(self) -> AutoscaledReport:
        left = list(self._left.values())
        sentence = (
            "Fleet {namespace}/{name} stays at {replicas} replicas, not {ignored_replicas}, "
            "because FleetAutoscaler {autoscaler} sets its size."
        )
        return {"autoscaled": left, "msg": " ".join(map(sentence.format_map, left))} if left else {"autoscaled": []}

    def _holder(self, fleet: Key) -> Object | None:
        if coming := next((each for each in self._coming if scaled_by(each) == fleet), None):
            return coming
        try:
            stored = autoscalers_of(self._client, fleet)
            return holder_among(each for each in stored if key_of(each) not in self._replaced)
        except ForbiddenError:
            self._warn("These credentials cannot list FleetAutoscalers, so replicas is set even if one holds it.")
            return None
