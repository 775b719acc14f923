"""A kubeconfig for one cluster and one bearer token."""

from __future__ import annotations

import base64
import json

from .objects import Json


def token_kubeconfig(
    name: str,
    server: str,
    authority: bytes | None,
    token: str,
    *,
    verify: bool = True,
    server_name: str | None = None,
    proxy: str | None = None,
) -> str:
    way = {"server": server, "tls-server-name": server_name, "proxy-url": proxy}
    cluster: Json = {key: value for key, value in way.items() if value}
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
