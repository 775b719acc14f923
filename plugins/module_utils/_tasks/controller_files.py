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
            "src": {
                "type": "list",
                "elements": "dict",
                "options": {
                    "position": {"type": "int"},
                    "name": {"type": "str"},
                    "content": {"type": "str", "no_log": True},
                    "is_vaulted": {"type": "bool"},
                },
            },
            "folders": {"type": "dict"},
            "kubeconfig": {"type": "str", "no_log": True},
        },
    }
}


class SentFile(TypedDict):
    position: int
    """Which path of `src` it belongs to. The paths themselves are no key, since the host expands `~` in them."""
    name: str
    """Its name in that folder. It is empty if the path names the file itself."""
    content: str
    """Decrypted, rendered and in base64."""
    is_vaulted: bool


class SentFiles(TypedDict, total=False):
    src: list[SentFile]
    folders: dict[str, list[str]]
    """The entries of each folder that the host does not have, by its position in `src`."""
    kubeconfig: str
    """As JSON that needs no other file, in base64. The host's log would quote plain JSON, and then not blank it."""


def sent_files(params: object) -> list[SentFile]:
    return dig(params, "controller_files", "src") or []


def sent_file(params: object, position: int = 0, name: str = "") -> SentFile | None:
    return next((each for each in sent_files(params) if (each["position"], each["name"]) == (position, name)), None)


def sent_folder(params: object, position: int) -> list[str] | None:
    names: list[str] | None = dig(params, "controller_files", "folders", str(position))
    return names


def bytes_of(file: SentFile) -> bytes:
    return base64.b64decode(file["content"])


def with_sent_kubeconfig(params: Json) -> Json:
    content = dig(params, "controller_files", "kubeconfig")
    return params | {"kubeconfig": json.loads(base64.b64decode(content))} if content else params
