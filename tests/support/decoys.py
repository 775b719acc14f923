"""A user's folder in which every library's name is taken."""

import sys
from importlib.metadata import packages_distributions

_DECOY = "import posix; posix.write(2, f'{__file__} was imported'.encode()); posix._exit(99)"


def plant_decoys(folder, *, but=()):
    """Importing one ends the process with the code 99, even inside a `try`."""
    names = {*sys.stdlib_module_names, *packages_distributions(), "muster", "loadtest", "ansible_collections"}
    for name in filter(str.isidentifier, names - set(but)):
        (folder / f"{name}.py").write_text(_DECOY)
