"""`make sanity`: run `ansible-test sanity` on the collection as it is released. Arguments go to ansible-test."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.tarball import ROOT, stage

# ansible-test keeps an environment for each checker under its home. Ours is private, because we put a script there.
_HOME = Path(sys.prefix, "ansible-test-home")
# The version is the one that ansible-test asks for. If it asks for another, it downloads its own script.
_BOOTSTRAP_PATH = _HOME / ".ansible/test/cache/get_pip_24_2.py"
_BOOTSTRAP = """
import subprocess, sys

pins = [argument for argument in sys.argv[1:] if "==" in argument]
subprocess.run([{python!r}, "-m", "pip", "--python", sys.executable, "install", "--quiet", *pins], check=True)
"""


def _supply_bootstrap() -> None:
    """ansible-test downloads a script to get pip, unless its cache has one. Ours needs only a package index."""
    _BOOTSTRAP_PATH.parent.mkdir(parents=True, exist_ok=True)
    _BOOTSTRAP_PATH.write_text(_BOOTSTRAP.format(python=sys.executable))


def main() -> int:
    _supply_bootstrap()
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    with tempfile.TemporaryDirectory(prefix="muster-sanity-") as temporary:
        copy = Path(temporary, "ansible_collections/muster/agones")
        stage(copy)
        shutil.copytree(ROOT / "tests/sanity", copy / "tests/sanity")
        shutil.copy(ROOT / "tests/config.yml", copy / "tests")
        argv = ["ansible-test", "sanity", "--python", python, *sys.argv[1:]]
        return subprocess.run(
            argv, cwd=copy, env=os.environ | {"HOME": str(_HOME)}, stdin=subprocess.DEVNULL
        ).returncode


if __name__ == "__main__":
    sys.exit(main())
