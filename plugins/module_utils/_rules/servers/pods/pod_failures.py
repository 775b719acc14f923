"""When a Pod that cannot be created is its server's fault, and not a reason to try again."""

from __future__ import annotations

from ...kube.api_errors import ApiError, RefusedError
from ...kube.objects import is_deleting, owner_key
from ...kube.shapes import Pod


def is_final_refusal(error: ApiError) -> bool:
    # A new quota refuses everything for a moment, until its usage has been counted.
    return isinstance(error, RefusedError) and "status unknown for quota" not in str(error)


def keeps_its_name(pod: Pod | None) -> bool:
    """Whether a Pod that has a new server's name is there to stay. An earlier server's Pod is on its way out."""
    return pod is not None and not is_deleting(pod) and not owner_key(pod, "GameServer")
