"""Private. Reading kubeconfigs, and merging several of them, as kubectl does."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._rules.errors import InvalidError
from .._rules.fields import as_flag, as_mapping
from .._rules.kube.objects import Json
from .._yaml_limits import check_yaml
from .._yaml_loader import VAULT_HEADER, loader_for
from .settings import Connection, basic_login, read_file, token_login

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# kubectl reads these as booleans too, though PyYAML does not.
_SHORT_FLAGS = {"y": True, "Y": True, "n": False, "N": False}


def existing_files(paths: str) -> list[Path]:
    """The files of a list like $KUBECONFIG. As in kubectl, one that does not exist is left out."""
    files = (Path(os.path.expanduser(part)).absolute() for part in paths.split(os.pathsep) if part)  # noqa: PTH111
    return [file for file in files if file.exists()]


def _read(file: Path) -> bytes:
    return read_file(file, "kubeconfig")


@dataclass(frozen=True)
class Kubeconfig:
    documents: Sequence[tuple[Json, Path]]
    """Each comes with the folder from which its relative paths start."""

    @classmethod
    def read(cls, files: Sequence[Path], read: Callable[[Path], bytes] = _read) -> Kubeconfig:
        return cls([(_parse(read(file), file), file.parent) for file in files])

    def merged(self) -> Json:
        """One document that means the same in any folder."""
        lists = {
            f"{kind}s": [{"name": name, kind: entry} for name, entry in self._entries(kind).items()]
            for kind in ("cluster", "user", "context")
        }
        return {"current-context": self.current_context, **lists}

    def with_files_inlined(self, read: Callable[[Path], bytes]) -> Json:
        """One document that means the same on any machine. A file that is missing matters only if it is used."""
        document = self.merged()
        for entry in (each[kind] for kind in ("cluster", "user") for each in document[f"{kind}s"]):
            for field in _FILE_FIELDS:
                if entry.get(field) and Path(entry[field]).is_file():
                    content = read(Path(entry.pop(field)))
                    if field == "tokenFile":
                        entry["token"] = content.decode(errors="replace")
                    elif not entry.get(f"{field}-data"):
                        entry[f"{field}-data"] = base64.b64encode(content).decode()
        return document

    @property
    def current_context(self) -> str | None:
        return next((each["current-context"] for each, _folder in self.documents if each.get("current-context")), None)

    def connection(self, context_name: str) -> Connection:
        context = self._entry("context", context_name)
        cluster = self._entry("cluster", context.get("cluster"))
        user = self.user_of(context_name)
        insecure = cluster.get("insecure-skip-tls-verify")
        return Connection(
            host=str(cluster.get("server") or ""),
            namespace=str(context.get("namespace") or "default"),
            verify=not as_flag(_SHORT_FLAGS.get(str(insecure), insecure), "kubeconfig insecure-skip-tls-verify"),
            server_name=cluster.get("tls-server-name"),
            proxy=cluster.get("proxy-url"),
            ca_cert=_data_or_file(cluster, "certificate-authority"),
            client_cert=_data_or_file(user, "client-certificate"),
            client_key=_data_or_file(user, "client-key"),
            authorization=lambda: _login(user),
            as_user=user.get("as"),
            as_groups=_texts(user.get("as-groups"), "as-groups"),
            as_uid=str(user.get("as-uid") or "") or None,
            as_extra=tuple(
                (str(key), value)
                for key, values in as_mapping(user.get("as-user-extra"), "kubeconfig as-user-extra").items()
                for value in _texts(values, "as-user-extra")
            ),
            needs_plugin=bool(user.get("exec") or user.get("auth-provider")) and not _login(user),
        )

    def user_of(self, context_name: str) -> Json:
        name = self._entry("context", context_name).get("user")
        return self._entry("user", name) if name else {}

    def _entry(self, kind: str, name: str | None) -> Json:
        known = self._entries(kind)
        if str(name) not in known:
            field = "context" if kind == "context" else "kubeconfig"
            problem = f"the kubeconfig has no {kind} named {name!r}; it has: {', '.join(known) or 'none'}"
            raise InvalidError(field, problem)
        return known[str(name)]

    def _entries(self, kind: str) -> dict[str, Json]:
        """The first file that defines a name wins."""
        known: dict[str, Json] = {}
        for document, folder in self.documents:
            entries = document.get(f"{kind}s") or []
            if not isinstance(entries, list) or not all(
                isinstance(entry, dict) and isinstance(entry.get(kind) or {}, dict) for entry in entries
            ):
                raise InvalidError("kubeconfig", f"{kind}s must be a list of entries with a name and a {kind}")
            for entry in entries:
                known.setdefault(str(entry.get("name")), _with_whole_paths(entry.get(kind) or {}, folder))
        return known


def _with_whole_paths(entry: Json, folder: Path) -> Json:
    whole = entry | {field: str(folder / str(entry[field])) for field in _FILE_FIELDS if entry.get(field)}
    # A bare command is looked up in PATH.
    if isinstance(plugin := entry.get("exec"), dict) and os.sep in str(plugin.get("command")):
        whole["exec"] = plugin | {"command": str(folder / plugin["command"])}
    return whole


def _parse(content: bytes, file: Path) -> Json:
    import yaml  # A sidecar in a Pod reads no kubeconfig, and should not pay for the import.

    if content.startswith(VAULT_HEADER):
        advice = "only a file on the controller that the option kubeconfig names can be decrypted"
        raise InvalidError("kubeconfig", f"{file} is vaulted, and {advice}")
    try:
        check_yaml(content, f"kubeconfig {file}", only_first=True)
        loader = loader_for(content)
        for kind in ("int", "timestamp", "value"):
            loader.add_constructor(f"tag:yaml.org,2002:{kind}", _as_written)
        document = (loader.get_data() or {}) if loader.check_data() else {}  # kubectl also reads only the first
    except yaml.reader.ReaderError:
        raise InvalidError("kubeconfig", f"{file} is not UTF-8 text; save it as UTF-8") from None
    except yaml.YAMLError as error:
        # The parser's whole message quotes the line, which may hold a credential.
        mark = error.problem_mark if isinstance(error, yaml.MarkedYAMLError) else None
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        advice = "look for a tab, a no-break space, a tag, a // comment or a Markdown fence"
        raise InvalidError("kubeconfig", f"{file} is not valid YAML{place}; {advice}") from None
    if not isinstance(document, dict):
        raise InvalidError("kubeconfig", f"{file} is not a kubeconfig")
    return document


def _as_written(_loader: object, node: Any) -> object:
    """PyYAML would make a date of the name 2030-01-31, and 750 of the password 12:30."""
    return int(node.value) if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", str(node.value)) else str(node.value)


def _texts(value: object, field: str) -> tuple[str, ...]:
    if not isinstance(value, list | None):
        raise InvalidError("kubeconfig", f"{field} must hold a list, as in [a, b]")
    return tuple(map(str, value or ()))


def _data_or_file(entry: Json, field: str) -> bytes | None:
    if data := entry.get(f"{field}-data"):
        try:
            return base64.b64decode(data)
        except (ValueError, TypeError):
            raise InvalidError("kubeconfig", f"{field}-data is not base64") from None
    return read_file(entry[field], f"kubeconfig {field}") if entry.get(field) else None


def _login(user: Json) -> str | None:
    if user.get("tokenFile"):
        return token_login(user["tokenFile"], "kubeconfig tokenFile")
    if user.get("token"):
        return f"Bearer {str(user['token']).strip()}"
    return basic_login(user["username"], user.get("password") or "") if user.get("username") else None
