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
from ansible.module_utils.common.validation import check_type_list
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import is_encrypted_file
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import lookup_loader
from ansible.utils.hashing import checksum

from ..module_utils._connection.kubeconfig import Kubeconfig, existing_files
from ..module_utils._connection.settings import read_file
from ..module_utils._documents import MAX_BYTES
from ..module_utils._folders import MAX_TOTAL_BYTES, is_manifest, is_template, names_in
from ..module_utils._rules.errors import InvalidError
from ..module_utils._tasks.controller_files import SentFile, SentFiles

# A vault is four times as long as what it holds.
_MAX_FILE_BYTES = 5 * MAX_BYTES


class ControllerFiles:
    def __init__(self, action: ActionBase, variables: dict[str, Any]) -> None:
        self._action = action
        self._variables = variables
        self._packed_bytes = 0
        self.has_decrypted = False
        self._is_local = action._connection.transport == "local"

    def needed_for(self, arguments: Mapping[str, object], *, takes_folders: bool) -> SentFiles:
        """What the task's host does not have, or cannot read as it is."""
        sent: SentFiles = {}
        for position, path in enumerate(_sources_in(arguments.get("src"), is_list=takes_folders)):
            if files := self._not_on_the_host([path]):
                sent.setdefault("src", []).append(self._packed(files[0], position))
            elif takes_folders and (folder := self._find_folder(path)):
                self._add_folder(sent, position, path, folder)
        if files := self._not_on_the_host(_paths_in(arguments.get("kubeconfig"))):
            read = partial(self._read, field="kubeconfig")
            document = Kubeconfig.read(files, read).with_files_inlined(read)
            sent["kubeconfig"] = base64.b64encode(json.dumps(document, default=str).encode()).decode()
        return sent

    def _packed(self, file: Path, position: int, name: str = "") -> SentFile:
        content = self._rendered(file) if is_template(file) else self._read(file, "src")
        self._packed_bytes += len(content)
        if self._packed_bytes > MAX_TOTAL_BYTES:
            raise InvalidError("src", f"{file} brings the files to more than {MAX_TOTAL_BYTES // 2**20} MiB")
        encoded = base64.b64encode(content).decode()
        return {"position": position, "name": name, "content": encoded, "is_vaulted": _is_vaulted(file)}

    def _add_folder(self, sent: SentFiles, position: int, path: str, folder: Path) -> None:
        """A folder on the host wins as a whole. The host then gets only those of its files that it cannot use."""
        listing = names_in(folder)
        names = list(filter(is_manifest, listing))
        if self._is_on_host(path):
            names = [name for name in names if self._has_an_unusable_copy(str(Path(path, name)), folder / name)]
        else:
            sent.setdefault("folders", {})[str(position)] = listing
        for name in names:
            sent.setdefault("src", []).append(self._packed(folder / name, position, name))

    def _has_an_unusable_copy(self, path: str, file: Path) -> bool:
        """Whether the host has the same vault or template at that path."""
        needs_us = _is_file(file) and (_is_vaulted(file) or is_template(file))
        return needs_us and self._checksum_on_host(path) == checksum(str(file))

    def _find_folder(self, path: str) -> Path | None:
        if self._is_local and _is_folder(folder := self._as_a_local_module_sees(path)):
            return folder
        for root in (*self._action._task.get_search_path(), self._action._loader.get_basedir()):
            twins = {Path(root, place, os.path.expanduser(path)) for place in ("files", "templates")}  # noqa: PTH111
            found = sorted(filter(_is_folder, twins)) or list(filter(_is_folder, [Path(root, path)]))
            # Reading only one of the two would prune what the other describes.
            if len(found) > 1:
                raise InvalidError("src", f"{path} is in both files and templates of {root}; name each with its folder")
            if found:
                return found[0]
        return None

    def _is_on_host(self, path: str) -> bool:
        if self._is_local and not self._action._connection.become:
            return _is_folder(self._as_a_local_module_sees(path))
        return bool(self._action._execute_remote_stat(path, self._variables, follow=True, checksum=False)["exists"])

    def _not_on_the_host(self, paths: Sequence[str]) -> list[Path]:
        """The controller's files for these paths, or none if the host has one of its own."""
        found = {path: self._find(path) for path in paths}
        if not any(found.values()):
            return []
        on_host = {path: there for path in paths if (there := self._checksum_on_host(path))}
        # The host's copy of a vault or template is of no use to it.
        needs_us = any(
            file and (_is_vaulted(file) or is_template(file)) and on_host.get(path) == checksum(str(file))
            for path, file in found.items()
        )
        return [file for file in found.values() if file] if needs_us or not on_host else []

    def _find(self, path: str) -> Path | None:
        if self._is_local and _is_file(file := self._as_a_local_module_sees(path)):
            return file
        for folder in ("templates", "files") if is_template(Path(path)) else ("files",):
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
        if not _is_file(file):
            raise InvalidError(field, f"{file} is not a file; is it a broken link?")
        self.has_decrypted |= _is_vaulted(file)
        return _decrypted(file, field, self._action._loader)

    def _rendered(self, file: Path) -> bytes:
        self._read(file, "src")  # This explains a file that is too large, or that cannot be decrypted.
        action = self._action
        lookup = lookup_loader.get("ansible.builtin.template", loader=action._loader, templar=action._templar)
        try:
            return str(lookup.run([str(file)], self._variables)[0] or "").encode(errors="surrogateescape")
        except AnsibleError as error:
            cause = "the cause would quote the vault; decrypt a copy to see it" if _is_vaulted(file) else error
            raise InvalidError("src", f"cannot render {file}: {cause}") from None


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


def _sources_in(src: object, *, is_list: bool) -> list[str]:
    """The paths as the module will see them. It refuses what is left out here."""
    paths: list[Any] = check_type_list(src) if is_list and isinstance(src, str | list) else [src]
    return paths if all(path and isinstance(path, str) for path in paths) else []


def _paths_in(kubeconfig: object) -> list[str]:
    entries = kubeconfig if isinstance(kubeconfig, list) else [kubeconfig]
    return [path for entry in entries if isinstance(entry, str) for path in entry.split(os.pathsep) if path]


def _is_file(file: Path) -> bool:
    # Unlike Path's, this is also false for a name that is too long, and in a folder that we may not enter.
    return os.path.isfile(file)  # noqa: PTH113


def _is_folder(folder: Path) -> bool:
    return os.path.isdir(folder)  # noqa: PTH112


def _is_vaulted(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return bool(is_encrypted_file(stream))
    return False
