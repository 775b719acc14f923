"""How an upgrade makes a Fleet replace its idle servers, so that they get the new sidecar."""

from __future__ import annotations

from collections.abc import Sequence

from ..kube.objects import annotations_of, dig
from ..kube.shapes import Fleet, GameServer
from ..servers import states

# The annotation goes on a Fleet's template, where any change starts a rollout.
SIDECAR_ANNOTATION = "muster/sidecar-image"


def current_mark(fleet: Fleet) -> str:
    return dig(fleet, "spec", "template", "metadata", "annotations", SIDECAR_ANNOTATION) or ""


def wanted_mark(fleet: Fleet, image: str, outdated: Sequence[GameServer]) -> str:
    """The value of the annotation with which every idle server gets `image`. The `outdated` servers run another."""
    marked = current_mark(fleet)
    if marked.partition(" ")[0] != image:
        return image
    # The controller has had another sidecar since this template was rolled out, so it must change again.
    idle = [server for server in outdated if not states.is_in_use(server) and not states.is_leaving(server)]
    if any(annotations_of(server).get(SIDECAR_ANNOTATION) == marked for server in idle):
        return f"{image} ({fleet['metadata']['generation']})"
    return marked
