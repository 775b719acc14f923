"""Whether a namespace would admit the Pods of one of the control plane's Deployments."""

from __future__ import annotations

import re

from ..kube.objects import name_of
from ..kube.shapes import Unstructured
from .objects import title

_RESOURCES = "Set control_plane_resources to fit the namespace."
# These refusals hold for whoever creates the Pod, and at any time. A quota that is only used up may free itself.
_ADVICE = {
    r"failed quota: .* must specify": _RESOURCES,
    r"usage per (Container|Pod) is|limit to request ratio per|must be less than or equal to \S+ limit": _RESOURCES,
    r"violates PodSecurity": "Change the Pods' settings, or the namespace's label pod-security.kubernetes.io/enforce.",
}


def sample_pod(deployment: Unstructured) -> Unstructured:
    """A Pod like the Deployment's. It names no account, because that may not exist yet."""
    template = deployment["spec"]["template"]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": template["metadata"] | {"generateName": f"{name_of(deployment)}-"},
        "spec": {key: value for key, value in template["spec"].items() if key != "serviceAccountName"},
    }


def admission_problem(deployment: Unstructured, refusal: str) -> str:
    """The text is empty if the refusal of the sample Pod says nothing about the Deployment's own Pods."""
    for pattern, advice in _ADVICE.items():
        if re.search(pattern, refusal):
            return f"The Pods of {title(deployment)} would be refused: {refusal.rstrip('.')}. {advice}"
    return ""
