"""A kubeconfig for one cluster and one bearer token."""

from __future__ import annotations

import base64
import json

from .objects import Json


def token_kubeconfig(name: str, server: str, authority: bytes | None, token: str, *, verify: bool = True) -> str:
    cluster: Json = {"server": server}
    if not verify:
        cluster["insecure-skip-tls-verify"] = True
    elif authority:
        cluster["certificate-authority-data"] = base64.b64encode(authority).decode()
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
    }
    return json.dumps(document, indent=2) + "\n"
