"""`muster loadtest SCENARIO [OPTIONS]`: Locust, with one of Muster's scenarios as its locustfile."""

import importlib.util
import runpy
import sys
from pathlib import Path
from typing import NoReturn

_LOCUSTFILES = "ansible_collections.muster.agones.loadtest"
_EXIT_BAD_INPUT = 2
_HELP = frozenset({"-h", "--help"})


def main(arguments: list[str]) -> None:
    if not importlib.util.find_spec("locust"):
        _refuse("Locust is not installed; install muster-agones[loadtest].")
    (folder, *_) = importlib.import_module(_LOCUSTFILES).__path__
    scenarios = {path.stem: path for path in sorted(Path(folder).glob("[a-z]*.py"))}
    usage = (
        f"Usage: muster loadtest SCENARIO [OPTIONS]\n\nScenarios: {', '.join(scenarios)}\n"
        "The options are Locust's and the scenario's: see `muster loadtest SCENARIO --help`."
    )
    name, *options = arguments or ["--help"]
    if name in _HELP:
        print(usage)
        return
    if name not in scenarios:
        _refuse(f"no scenario is named {name!r}.\n\n{usage}")
    _keep_the_working_folder_out()
    if _HELP.intersection(options):
        # Locust prints its help before it reads the file that adds the scenario's options.
        importlib.import_module(f"{_LOCUSTFILES}.{name}")
    sys.argv = ["locust", "--locustfile", str(scenarios[name]), *options]
    runpy.run_module("locust", run_name="__main__")


def _keep_the_working_folder_out() -> None:
    """Locust puts it first on the import path just before it reads the locustfile, and leaves it there.

    So what the locustfile needs is imported now, and the path is put back at Locust's next step.
    """
    import locust  # noqa: F401  # It patches the standard library, and so comes first.

    from muster.loadtest import locust_hooks

    locust_hooks.keep_import_path(list(sys.path))


def _refuse(problem: str) -> NoReturn:
    print(f"muster loadtest: {problem}", file=sys.stderr)
    sys.exit(_EXIT_BAD_INPUT)
