# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private. Finds a task's `src` and `kubeconfig` where Ansible keeps files, and decrypts and renders them in memory."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError, AnsibleFileNotFound
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import is_encrypted_file
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import lookup_loader
from ansible.utils.hashing import checksum

from ..module_utils._connection.kubeconfig import Kubeconfig, existing_files
from ..module_utils._connection.settings import read_file
from ..module_utils._documents import MAX_BYTES
from ..module_utils._rules.errors import InvalidError
from ..module_utils._tasks.controller_files import SentFiles

# A vault is four times as long as what it holds.
_MAX_FILE_BYTES = 5 * MAX_BYTES


class ControllerFiles:
    def __init__(self, action: ActionBase, variables: dict[str, Any]) -> None:
        self._action = action
        self._variables = variables
        self._is_local = action._connection.transport == "local"

    def needed_for(self, arguments: Mapping[str, object]) -> SentFiles:
        """What the task's host does not have, or cannot read as it is."""
        sent: SentFiles = {}
        if isinstance(src := arguments.get("src"), str) and (files := self._not_on_the_host([src])):
            content = self._rendered(files[0]) if _is_template(files[0]) else self._read(files[0], "src")
            sent |= {"src": base64.b64encode(content).decode(), "src_is_vaulted": _is_vaulted(files[0])}
        if files := self._not_on_the_host(_paths_in(arguments.get("kubeconfig"))):
            read = partial(self._read, field="kubeconfig")
            sent["kubeconfig"] = json.dumps(Kubeconfig.read(files, read).with_files_inlined(read), default=str)
        return sent

    def _not_on_the_host(self, paths: Sequence[str]) -> list[Path]:
        """The controller's files for these paths, or none if the host has one of its own."""
        found = {path: self._find(path) for path in paths}
        if not any(found.values()):
            return []
        on_host = {path: there for path in paths if (there := self._checksum_on_host(path))}
        # The host's copy of a vault or template is of no use to it.
        needs_us = any(
            file and (_is_vaulted(file) or _is_template(file)) and on_host.get(path) == checksum(str(file))
            for path, file in found.items()
        )
        return [file for file in found.values() if file] if needs_us or not on_host else []

    def _find(self, path: str) -> Path | None:
        if self._is_local and _is_file(file := self._as_a_local_module_sees(path)):
            return file
        for folder in ("templates", "files") if _is_template(Path(path)) else ("files",):
            with suppress(AnsibleFileNotFound):
                if _is_file(file := Path(self._action._find_needle(folder, path))):
                    return file
        return None

    def _as_a_local_module_sees(self, path: str) -> Path:
        return Path(self._action._loader.get_basedir(), os.path.expanduser(os.path.expandvars(path)))  # noqa: PTH111

    def _checksum_on_host(self, path: str) -> str | None:
        """None if the host has no such file."""
        if self._is_local and not self._action._connection.become:
            file = self._as_a_local_module_sees(path)
            if not _is_file(file):
                return None
            return checksum(str(file)) if os.access(file, os.R_OK) else "unreadable"
        stat = self._action._execute_remote_stat(path, self._variables, follow=True)
        return (stat["checksum"] or "unreadable") if stat["exists"] else None

    def _read(self, file: Path, field: str) -> bytes:
        return _decrypted(file, field, self._action._loader)

    def _rendered(self, file: Path) -> bytes:
        self._read(file, "src")  # This explains a file that is too large, or that cannot be decrypted.
        action = self._action
        lookup = lookup_loader.get("ansible.builtin.template", loader=action._loader, templar=action._templar)
        try:
            return str(lookup.run([str(file)], self._variables)[0] or "").encode()
        except AnsibleError as error:
            raise InvalidError("src", f"cannot render {file}: {error}") from None


def kubeconfig_for_plugin(kubeconfig: object, loader: DataLoader, folders: Sequence[str]) -> object:
    """For a lookup or an inventory. If the client could not find or read the files, this gives their content."""
    paths = _paths_in(kubeconfig)
    files = existing_files(os.pathsep.join(paths))
    if files and not any(map(_is_vaulted, files)):
        return kubeconfig
    for path in () if files else paths:
        with suppress(AnsibleFileNotFound):
            files.append(Path(loader.path_dwim_relative_stack(list(folders), "files", path)))
    read = partial(_decrypted, field="kubeconfig", loader=loader)
    return Kubeconfig.read(files, read).with_files_inlined(read) if files else kubeconfig


def _decrypted(file: Path, field: str, loader: DataLoader) -> bytes:
    if file.stat().st_size > _MAX_FILE_BYTES:
        raise InvalidError(field, f"{file} is larger than {MAX_BYTES // 2**20} MiB")
    if not _is_vaulted(file):
        return read_file(file, field)
    try:
        return bytes(loader._get_file_contents(str(file))[0])
    except AnsibleError as error:
        advice = "Give its password with --ask-vault-pass or --vault-password-file."
        raise InvalidError(field, f"cannot decrypt {file}: {error} {advice}") from None


def _paths_in(kubeconfig: object) -> list[str]:
    entries = kubeconfig if isinstance(kubeconfig, list) else [kubeconfig]
    return [path for entry in entries if isinstance(entry, str) for path in entry.split(os.pathsep) if path]


def _is_file(file: Path) -> bool:
    # Unlike Path's, this is also false for a name that is too long, and in a folder that we may not enter.
    return os.path.isfile(file)  # noqa: PTH113


def _is_template(file: Path) -> bool:
    return file.suffix == ".j2"


def _is_vaulted(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return bool(is_encrypted_file(stream))
    return False
