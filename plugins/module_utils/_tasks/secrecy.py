"""Private. Keeps a kubeconfig's credentials, and what a vaulted manifest says, out of all that a task shows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._documents import decode, parse
from .._rules.errors import InvalidError
from .._rules.kube.objects import Json, dig
from .controller_files import sent_src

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
    """It hides nothing if the task's `src` was not vaulted."""

    def __init__(self, params: Json) -> None:
        self._is_vaulted = bool(dig(params, "controller_files", "src_is_vaulted"))
        values: set[str] = set()
        if self._is_vaulted:
            with suppress(InvalidError):  # The task will report it.
                values = set(_values(parse(decode(sent_src(params) or b"", params["src"], "src"), "src")))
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
            shown["diff"] = {"prepared": "The changes are not shown, because src is vaulted.\n"}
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
