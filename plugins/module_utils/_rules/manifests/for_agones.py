"""What a FleetAutoscaler's manifest may say when the cluster runs Agones' control plane."""

from __future__ import annotations

from ..autoscaling.autoscalers import muster_only_fields
from ..errors import InvalidError
from ..kube.shapes import Unstructured
from .schema import plain

DELAY_FIELD = "scaleDownDelaySeconds"


def has_muster_fields(manifest: Unstructured) -> bool:
    return DELAY_FIELD in manifest["spec"] or bool(muster_only_fields(plain(manifest["spec"])))


def for_agones(manifest: Unstructured) -> Unstructured:
    """Refuses what Agones would not carry out. Agones never delays a scale-down, so a delay of 0 is just left out."""
    for field in muster_only_fields(plain(manifest["spec"])):
        what, instead = ("Rate", "use Buffer") if field.endswith(".type") else ("a scale-down delay", "leave it out")
        raise InvalidError(field, f"{what} needs Muster's control plane, and this cluster has Agones'; {instead}")
    return {**manifest, "spec": {key: value for key, value in manifest["spec"].items() if key != DELAY_FIELD}}
