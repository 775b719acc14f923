"""Labels and annotations that a match wants on its Pod.

The same annotation holds what is wanted, on the GameServer, and what has been applied, on the Pod.
"""

from __future__ import annotations

import json
from typing import Final, TypeAlias

from ... import names
from ...kube.objects import Json, annotations_of
from ...kube.patches import conditional, merged
from ...kube.shapes import GameServer, Object, Pod
from .. import states
from .karpenter import karpenter_changes, must_stay
from .pod import pod_metadata_of

_SECTIONS: Final = ("labels", "annotations")
_Sections: TypeAlias = dict[str, dict[str, str]]


def with_pod_metadata(server: GameServer, more: _Sections) -> str:
    """The server's annotation with `more` merged in. Each caller that joins a shared server may add to it."""
    return _encode(merged(_decode(server), more))


def pod_metadata_patch(server: GameServer, pod: Pod) -> Json | None:
    """The patch that gives the Pod what the match wants, or None. A dropped key returns to its template's value."""
    wanted, applied = _wanted(server), _decode(pod)
    metadata: dict[str, dict[str, str | None]] = {"annotations": {}}
    if wanted != applied:
        original = pod_metadata_of(server)
        metadata = {
            section: {key: original[section].get(key) for key in applied.get(section, {})} | wanted.get(section, {})
            for section in _SECTIONS
        }
        metadata["annotations"][names.POD_METADATA_ANNOTATION] = _encode(wanted) if wanted else None
        if names.KARPENTER_ANNOTATION in metadata["annotations"]:
            metadata["annotations"][names.KARPENTER_MIRRORED_ANNOTATION] = None
    # This also protects a Pod that Agones or an earlier release made.
    metadata["annotations"] |= karpenter_changes(merged(annotations_of(pod), metadata["annotations"]))
    return conditional(pod, {"metadata": metadata}) if metadata["annotations"] else None


def _wanted(server: GameServer) -> _Sections:
    wanted = _decode(server) if states.state_of(server) == states.ALLOCATED else {}
    # A match that asks to stay does so even if its template lets Karpenter disrupt it.
    if must_stay(wanted.get("annotations", {})):
        wanted["annotations"].setdefault(names.KARPENTER_ANNOTATION, "true")
    return wanted


def _encode(metadata: _Sections) -> str:
    return json.dumps(metadata, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def _decode(obj: Object) -> _Sections:
    text = annotations_of(obj).get(names.POD_METADATA_ANNOTATION)
    try:
        document = json.loads(text) if text else {}
        # Whoever can annotate a server must not be able to take its Pod out of the control plane's hands.
        return {
            section: {key: str(value) for key, value in document[section].items() if not key.startswith("agones.dev/")}
            for section in _SECTIONS
            if section in document
        }
    except (ValueError, TypeError, AttributeError, RecursionError):
        return {}
