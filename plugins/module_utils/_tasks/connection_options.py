"""Private. The options that say how to reach a cluster, each with its K8S_AUTH_* variable."""

from __future__ import annotations

import os
from typing import Any

from ansible.module_utils.common.parameters import env_fallback

from .._rules.kube.objects import Json


def _first_set(*variables: str) -> object:
    """An empty variable counts as unset."""
    return env_fallback(*filter(os.environ.get, variables))


def _from_environment(name: str, kind: str = "str", **rest: Any) -> Json:
    variables = [f"K8S_AUTH_{spelling.upper()}" for spelling in (name, *rest.get("aliases", ()))]
    return {name: {"type": kind, "fallback": (_first_set, variables), **rest}}


CONNECTION_OPTIONS: Json = {
    **_from_environment("kubeconfig", "raw"),
    **_from_environment("context"),
    **_from_environment("host"),
    **_from_environment("api_key", no_log=True),
    **_from_environment("username"),
    **_from_environment("password", no_log=True),
    **_from_environment("validate_certs", "bool", aliases=["verify_ssl"]),
    **_from_environment("ca_cert", "path", aliases=["ssl_ca_cert"]),
    **_from_environment("client_cert", "path", aliases=["cert_file"]),
    **_from_environment("client_key", "path", aliases=["key_file"], no_log=False),
    **_from_environment("proxy"),
    **_from_environment("no_proxy"),
    **_from_environment("persist_config", "bool"),
    **_from_environment("impersonate_user"),
    **_from_environment("impersonate_groups", "list", elements="str"),
    "proxy_headers": {
        "type": "dict",
        "apply_defaults": True,
        "options": {
            name: {
                "type": "str",
                "fallback": (env_fallback, [f"K8S_AUTH_PROXY_HEADERS_{name.upper()}"]),
                "no_log": hide,
            }
            for name, hide in (("proxy_basic_auth", True), ("basic_auth", True), ("user_agent", False))
        },
    },
    "request_timeout": {"type": "int", "default": 30},
    "request_retries": {"type": "int", "default": 4},
}
