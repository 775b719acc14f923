"""Private. The option in which the action plugin sends a task the files that it found on the controller."""

from __future__ import annotations

import base64
import json
from typing import TypedDict

from .._rules.kube.objects import Json, dig

CONTROLLER_FILES_OPTION: Json = {
    "controller_files": {
        "type": "dict",
        "options": {
            "src": {"type": "str", "no_log": True},
            "src_is_vaulted": {"type": "bool"},
            "kubeconfig": {"type": "str", "no_log": True},
        },
    }
}


class SentFiles(TypedDict, total=False):
    src: str
    """Decrypted, rendered and in base64."""
    src_is_vaulted: bool
    kubeconfig: str
    """As JSON, which needs no other file."""


def sent_src(params: object) -> bytes | None:
    content = dig(params, "controller_files", "src")
    return None if content is None else base64.b64decode(content)


def with_sent_kubeconfig(params: Json) -> Json:
    content = dig(params, "controller_files", "kubeconfig")
    return params | {"kubeconfig": json.loads(content)} if content else params
