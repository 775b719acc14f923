"""Private. Lists a folder of manifests, in the same way on the controller and on a task's host."""

from __future__ import annotations

import re
from pathlib import Path

from ._rules.errors import InvalidError

MAX_FILES = 500
MAX_TOTAL_BYTES = 16 * 1024 * 1024

_MANIFEST_NAME = re.compile(r".*\.(ya?ml|json)(\.j2)?|[^.]*\.j2", re.IGNORECASE)


def names_in(folder: Path) -> list[str]:
    """Sorted, and without hidden entries such as an editor's lock files. A subfolder's name ends in a slash."""
    try:
        names = sorted(each.name + "/" * each.is_dir() for each in folder.iterdir() if not each.name.startswith("."))
    except OSError as error:
        raise InvalidError("src", f"cannot read {folder}: {error.strerror}") from None
    if len(names) > MAX_FILES:
        raise InvalidError("src", f"{folder} has more than {MAX_FILES} entries; split it")
    return names


def is_manifest(name: str) -> bool:
    return bool(_MANIFEST_NAME.fullmatch(name))


def is_template(file: Path) -> bool:
    return file.suffix.lower() == ".j2"
