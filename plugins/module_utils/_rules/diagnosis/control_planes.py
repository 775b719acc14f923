"""Which control plane a cluster has, and whether it runs."""

from __future__ import annotations

from dataclasses import dataclass

from .. import names
from ..kube.objects import annotations_of, dig, labels_of
from ..kube.shapes import Lease, Object, Unstructured
from ..kube.timestamps import parse_timestamp

MUSTER = "muster"
AGONES = "agones"

# This is far longer than a Lease lasts, because our clock and the controller's may differ.
_SILENT_SECONDS = 60


@dataclass(frozen=True)
class ControlPlane:
    name: str | None
    version: str | None = None
    namespace: str | None = None
    running: bool | None = None
    """None where that cannot be told."""


def identify(
    crd: Object | None, leases: list[Lease] | None, deployments: list[Unstructured] | None, now: float
) -> ControlPlane:
    """Judges by the GameServer CRD, the Leases of Muster's controller and the Deployments of Agones' controller.

    An argument is None if it could not be read.
    """
    labels = labels_of(crd) if crd else {}
    # After a return to Agones, the CRD keeps Muster's label.
    agones_runs = not leases and any(dig(each, "status", "availableReplicas") for each in deployments or ())
    if not agones_runs and (labels.get("app.kubernetes.io/part-of") == MUSTER or (leases and not crd)):
        return _muster(leases, now)
    if not crd and not deployments:
        return ControlPlane(None)
    chart_version = labels.get("chart", "").removeprefix("agones-") or None
    if not deployments:
        return ControlPlane(AGONES, chart_version)
    deployment = deployments[0]
    image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    running = bool(dig(deployment, "status", "availableReplicas"))
    return ControlPlane(AGONES, tag or chart_version, deployment["metadata"]["namespace"], running)


def _muster(leases: list[Lease] | None, now: float) -> ControlPlane:
    if not leases:
        return ControlPlane(MUSTER, running=None if leases is None else False)
    lease = max(leases, key=_renewed_at)
    running = bool(dig(lease, "spec", "holderIdentity")) and not is_silent(lease, now)
    version = annotations_of(lease).get(names.VERSION_ANNOTATION)
    return ControlPlane(MUSTER, version, lease["metadata"]["namespace"], running)


def is_silent(lease: Lease, now: float) -> bool:
    return now - _renewed_at(lease) >= _SILENT_SECONDS


def _renewed_at(lease: Lease) -> float:
    return parse_timestamp(dig(lease, "spec", "renewTime")) or 0
