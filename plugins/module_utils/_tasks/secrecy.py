"""Private. Keeps a kubeconfig's credentials, and what a vaulted manifest says, out of all that a task shows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._documents import decode, parse
from .._rules.errors import InvalidError
from .._rules.kube.objects import Json
from .controller_files import bytes_of, sent_files

_KUBECONFIG_SECRETS = frozenset(
    {"token", "password", "client-key-data", "client-secret", "id-token", "refresh-token", "access-token"}
)
# A message is of no use without these.
_NAMING_FIELDS = frozenset({"apiVersion", "kind", "name", "namespace", "fleetName"})
_SHORTEST_SECRET = 4
_PROSE = ("msg", "blockers")


def kubeconfig_secrets(value: object) -> Iterator[str]:
    """`no_log` on a whole inline kubeconfig would blank each of its words, such as "default", in every result."""
    if isinstance(value, list):
        for item in value:
            yield from kubeconfig_secrets(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _KUBECONFIG_SECRETS and item:
                yield str(item)
            yield from kubeconfig_secrets(item)


class VaultedManifest:
    """It hides nothing if no file of the task's `src` was vaulted."""

    def __init__(self, params: Json) -> None:
        vaulted = [file for file in sent_files(params) if file["is_vaulted"]]
        self._is_vaulted = bool(vaulted)
        # A task with several files hides only the diffs of the vaulted ones, and does that itself.
        self._has_one_file = isinstance(params.get("src"), str)
        values: set[str] = set()
        for file in vaulted:
            with suppress(InvalidError):  # The task will report it.
                values.update(_values(parse(decode(bytes_of(file), "", ""), "")))
        self._secrets = sorted((each for each in values if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)

    def masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "********")
        return text

    def hidden_in(self, result: Json) -> Json:
        if not self._is_vaulted:
            return result
        shown: Json = _without_content(result)
        for key in shown.keys() & _PROSE:
            shown[key] = self.masked(shown[key]) if isinstance(shown[key], str) else list(map(self.masked, shown[key]))
        if shown.get("diff"):
            hidden = {"prepared": "The changes are not shown, because src is vaulted.\n"}
            shown["diff"] = hidden if self._has_one_file else result["diff"]
        return shown


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _values([item for key, item in value.items() if key not in _NAMING_FIELDS])
    elif isinstance(value, list):
        for item in value:
            yield from _values(item)
    elif isinstance(value, str):
        yield from (str(value), *value.splitlines())


def _without_content(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_content(item) for key, item in value.items() if key not in ("spec", "annotations")}
    return list(map(_without_content, value)) if isinstance(value, list) else value
