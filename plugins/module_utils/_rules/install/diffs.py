"""What counts as a change to an installed object, and what a diff may show of it."""

from __future__ import annotations

from collections.abc import Mapping

from ..kube.objects import dig
from ..kube.patches import merged
from ..kube.shapes import Object

_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")
_KUBECTL_COPY = "kubectl.kubernetes.io/last-applied-configuration"
_HIDDEN = "(hidden)"


def settings_of(obj: Object | None) -> dict[str, object]:
    """The part of an object that an apply can change."""
    if obj is None:
        return {}
    return {key: value for key, value in obj.items() if key != "status"} | {
        "metadata": {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    }


def without_secrets(settings: Mapping[str, object]) -> dict[str, object]:
    shown = dict(settings)
    for field in ("data", "stringData"):
        if shown.get("kind") == "Secret" and field in shown:
            shown[field] = dict.fromkeys(dig(shown, field), _HIDDEN)
    if dig(shown, "spec", "caBundle"):
        shown = merged(shown, {"spec": {"caBundle": _HIDDEN}})
    # kubectl keeps a copy of the object in an annotation, with the values that were just hidden.
    if dig(shown, "metadata", "annotations", _KUBECTL_COPY):
        shown = merged(shown, {"metadata": {"annotations": {_KUBECTL_COPY: _HIDDEN}}})
    return shown
