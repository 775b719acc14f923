import json
import subprocess
import sys

import pytest

from muster.sandbox.sites import site_in
from muster.sandbox.state import Folder
from tests.support.fleets import fleet
from tests.support.modules import environment


@pytest.fixture
def _muster_site(sandbox):
    """The plugin's fixtures use the suite's sandbox."""
    return site_in(Folder(sandbox.path))


@pytest.fixture
def manifest(tmp_path):
    """It names a namespace that does not exist."""
    document = fleet(replicas=3, counters={"rooms": {"capacity": 2}}, lists={"players": {"capacity": 2}})
    document["metadata"]["namespace"] = "production"
    (tmp_path / "arena.json").write_text(json.dumps(document))
    return tmp_path / "arena.json"


@pytest.fixture
def users_pytest(tmp_path, manifest):
    """Starts pytest on a user's test file. Its environment names no cluster, unless `variables` do."""
    (tmp_path / "temporary").mkdir()

    def start(source, *options, **variables):
        (tmp_path / "test_mine.py").write_text(source)
        own = {
            name: value for name, value in environment("").items() if not name.startswith(("MUSTER_ALL", "PYTEST_"))
        } | {"MUSTER_SANDBOX": "", "TMPDIR": str(tmp_path / "temporary"), "COLUMNS": "200"}
        argv = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-rs", *map(str, options)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(argv, cwd=tmp_path, env=own | variables, text=True, **streams)

    return start
