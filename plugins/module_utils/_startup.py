"""Private. Shortens a task's process, which spends most of its life on starting and ending."""

from __future__ import annotations

import atexit
import gc
import sys
from zipimport import zipimporter

_OBJECTS_PER_COLLECTION = 200_000


class _CompilingOnce(zipimporter):
    """Python's own importer compiles each file twice, the first time only to learn its name."""

    def get_filename(self, fullname: str) -> str:
        ending = "/__init__.py" if self.is_package(fullname) else ".py"
        return f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}{ending}"


def collect_garbage_rarely() -> None:
    """Imports and JSON make many objects and almost no cycles, and each search for cycles visits them again."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def hasten_if_shipped() -> None:
    """Ansible ships a module as an archive of source files, and runs it in a process of its own."""
    if isinstance(__spec__.loader, zipimporter):
        sys.path_hooks.insert(0, _CompilingOnce)
        sys.path_importer_cache.pop(__file__.rpartition("/")[0], None)
        collect_garbage_rarely()
        # Otherwise Python searches all objects for cycles as it exits.
        atexit.register(gc.freeze)
