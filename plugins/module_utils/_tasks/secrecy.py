"""Private. Keeps a kubeconfig's credentials, and what a vaulted manifest says, out of all that a task shows."""

from __future__ import annotations

import re
from collections.abc import Iterator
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
# A message may quote a value cut short or with escapes, so any part of this length is masked too.
_SHORTEST_PART = 12
_PLAIN_KEY = re.compile(r"[\w./-]*")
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
        values = {value for file in vaulted for value in _secrets_in(bytes_of(file))}
        self._short = [each for each in values if _SHORTEST_SECRET <= len(each) < _SHORTEST_PART]
        self._long = "\0".join(each for each in values if len(each) >= _SHORTEST_PART)

    def masked(self, text: str) -> str:
        if not self._is_vaulted:
            return text
        starts = range(len(text) - _SHORTEST_PART + 1)
        spans = [(at, at + _SHORTEST_PART) for at in starts if text[at : at + _SHORTEST_PART] in self._long]
        spans += [found.span() for each in self._short if each in text for found in re.finditer(re.escape(each), text)]
        hidden = {at for span in spans for at in range(*span)}
        return "".join("********" * (at - 1 not in hidden) if at in hidden else each for at, each in enumerate(text))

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


def _secrets_in(content: bytes) -> list[str]:
    try:
        return list(_values(parse(decode(content, "", ""), "", lambda _warning: None)))
    except InvalidError:
        # The task will report it. Its message may quote an unquoted value that YAML took for a tag or an alias.
        text = content.decode(errors="replace")
        return [*re.findall(r"![^\s,\]}]+", text), *re.findall(r"\*([\w-]+)", text)]


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        # Without a space after its colon, a value is read as part of its key.
        yield from (key for key in value if not _PLAIN_KEY.fullmatch(key))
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
