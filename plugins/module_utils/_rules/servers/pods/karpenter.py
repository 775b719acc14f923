"""Karpenter ignores the cluster autoscaler's annotation, so a Pod that must stay gets Karpenter's too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from ... import names

# All that `karpenter_changes` reads of a Pod.
EVICTION_ANNOTATIONS: Final = (
    names.AUTOSCALER_EVICT_ANNOTATION,
    names.KARPENTER_ANNOTATION,
    names.KARPENTER_MIRRORED_ANNOTATION,
)


def karpenter_changes(annotations: Mapping[str, str]) -> dict[str, str | None]:
    """The merge patch for a Pod's annotations. A value that someone else gave Karpenter is never changed."""
    ours = (names.KARPENTER_ANNOTATION, names.KARPENTER_MIRRORED_ANNOTATION)
    if must_stay(annotations):
        return {} if names.KARPENTER_ANNOTATION in annotations else dict.fromkeys(ours, "true")
    return dict.fromkeys(ours) if names.KARPENTER_MIRRORED_ANNOTATION in annotations else {}


def must_stay(annotations: Mapping[str, str]) -> bool:
    return annotations.get(names.AUTOSCALER_EVICT_ANNOTATION) == "false"
