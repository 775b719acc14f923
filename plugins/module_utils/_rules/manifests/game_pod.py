"""The whole Pod that the controller would make of a manifest, and which refusals of it are certain to come again."""

from __future__ import annotations

import json
import random
from collections.abc import Mapping

from .. import names
from ..kube.objects import annotations_of, dig
from ..kube.patches import merged
from ..kube.shapes import GameServer, GameServerSpec, Object, Pod
from ..servers.defaults import DEFAULT_RANGE, with_defaults
from ..servers.pods.pod import build_pod
from ..servers.pods.sidecar_settings import Sidecar, sidecar_resources, sidecar_security_context
from ..servers.ports import DEFAULT_RANGES, PortPool

_NAME = "muster-check"
# Pod Security, a quota that lacks a figure, and a LimitRange. Unlike a full quota, these judge the Pod alone.
_VERDICTS = ("violates PodSecurity", ": must specify ", " usage per Container is ", " usage per Pod is ", " ratio per ")


def installed_sidecar(account: Object) -> Sidecar | None:
    """The settings that the control_plane role has left on the sidecars' account. Agones leaves none."""
    try:
        return parse_sidecar(annotations_of(account)[names.SIDECAR_SETTINGS_ANNOTATION])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def parse_sidecar(text: str) -> Sidecar:
    settings = json.loads(text)
    return Sidecar(
        settings["image"],
        resources=sidecar_resources(settings["resources"], ""),
        security_context=sidecar_security_context(
            settings["securityContext"], "", assigned_user_ids=settings["assignedUserIds"]
        ),
        pull_policy=settings["pullPolicy"],
    )


def is_for_development(fleet: Object) -> bool:
    """Such a Fleet's servers get no Pod."""
    return dig(fleet, "spec", "template", "metadata", "annotations", names.DEV_ADDRESS_ANNOTATION) is not None


def game_pod(obj: Object, kind: str, sidecar: Sidecar) -> Pod:
    """Any host ports will do, since the Pod is never scheduled."""
    given: GameServerSpec = dig(obj, "spec", "template", "spec") if kind == "Fleet" else dig(obj, "spec")
    spec = with_defaults(given | {"scheduling": dig(obj, "spec", "scheduling")})
    spec["ports"] = [port | {"range": DEFAULT_RANGE} for port in spec.get("ports") or ()]
    server: GameServer = {
        "metadata": {"name": _NAME, "namespace": obj["metadata"]["namespace"]},
        "spec": PortPool(DEFAULT_RANGES, random.Random(0)).assign(spec),
    }
    return merged(build_pod(server, sidecar), {"metadata": {"name": None, "generateName": f"{_NAME}-"}})


def is_certain(refusal: Mapping[str, object]) -> bool:
    """Whether the controller would be refused too. Rights and other policies may depend on the caller."""
    if refusal.get("reason") == "Invalid":
        return any(cause.get("field") for cause in dig(refusal, "details", "causes") or ())
    return any(words in str(refusal.get("message")) for words in _VERDICTS)
