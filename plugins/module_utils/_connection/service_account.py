"""Private. The connection that Kubernetes gives to every Pod."""

from __future__ import annotations

import os
from pathlib import Path

from .._rules.addresses import host_and_port
from .settings import Connection, read_file, token_login

_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FIELD = "service account"


def pod_connection() -> Connection | None:
    """None outside a Pod, and in a Pod that has no token mounted."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not (host and (_FOLDER / "token").exists()):
        return None
    namespace = os.environ.get("POD_NAMESPACE") or read_file(_FOLDER / "namespace", _FIELD).decode()
    return Connection(
        host=f"https://{host_and_port(host, port)}",
        namespace=namespace.strip(),
        ca_cert=read_file(_FOLDER / "ca.crt", _FIELD),
        authorization=lambda: token_login(_FOLDER / "token", _FIELD),
    )
