"""Private. Makes the API server trust the allocator's next certificate before any allocator serves it."""

from __future__ import annotations

import base64

from ..._kube.client import Client
from ..._rules.install.objects import API_SERVICE_NAME, API_SERVICES
from ..._rules.kube.objects import annotations_of, dig
from ..._rules.kube.patches import conditional
from ..._rules.kube.shapes import Unstructured


def own_api_service(client: Client, namespace: str) -> Unstructured | None:
    """Before a takeover, the APIService is still Agones'."""
    found = client.get(API_SERVICES, None, API_SERVICE_NAME)
    service = dig(found, "spec", "service") or {}
    return found if (service.get("namespace"), service.get("name")) == (namespace, "muster-allocation-api") else None


def ca_bundle_of(api_service: Unstructured | None) -> bytes:
    return base64.b64decode(dig(api_service, "spec", "caBundle") or "")


def set_ca_bundle(client: Client, api_service: Unstructured, issuers: bytes) -> None:
    """An injector could undo this, so its annotations go. The role applies them again after the rollout."""
    injection = {key: None for key in annotations_of(api_service) if "inject" in key}
    patch = {"metadata": {"annotations": injection}, "spec": {"caBundle": base64.b64encode(issuers).decode()}}
    client.patch(API_SERVICES, None, API_SERVICE_NAME, conditional(api_service, patch))
