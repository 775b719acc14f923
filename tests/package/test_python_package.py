import json
import shutil
import zipfile

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from tests.package.commands import locked_versions
from tests.support.manual import blocks, tokens


@pytest.fixture
def from_wheel(install, wheel):
    return install(f"muster-agones[sandbox,loadtest] @ {wheel}")


@pytest.fixture
def from_clone(newcomer, clone, tmp_path):
    [command] = [token.content for token in tokens("docs/getting-started.md") if token.type == "code_block"]
    (tmp_path / "versions.txt").write_text(locked_versions())
    newcomer.run("sh", "-ec", f"cd '{clone}'; {command}", PIP_CONSTRAINT=str(tmp_path / "versions.txt"))
    shutil.rmtree(clone)
    return newcomer


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["from_wheel", "from_clone"])
def test_getting_started_runs_as_written(request, source):
    user = request.getfixturevalue(source)
    listed = json.loads(user.run("ansible-galaxy", "collection", "list", "--format=json", "muster.agones"))
    assert list(listed.values()) == [{"muster.agones": {"version": VERSION}}]
    page = blocks("docs/getting-started.md")
    for block in page:
        if block.language != "sh":
            (user.folder / block.file_name).write_text(block.text)
    (user.folder / "loadtest.py").write_text("raise SystemExit('the file of a user was taken for the harness')")
    script = "".join(block.text for block in page if block.language == "sh")
    try:
        output = user.run("sh", "-ec", script)
    finally:
        if (user.folder / "sandbox").exists():
            user.run("muster", "sandbox", "down")
    assert "Connect to 127.0.1." in output
    audit = json.loads((user.folder / "audit.json").read_text())
    assert (audit["verdict"], audit["servers"]["allocated_before"]) == ("passed", 1)
    assert 0 < audit["servers"]["received"] == audit["calls"]["allocated"] <= 39


def test_the_wheel_installs_only_muster_and_the_collection(wheel):
    with zipfile.ZipFile(str(wheel).removeprefix("file://")) as archive:
        top_level = {name.split("/")[0] for name in archive.namelist()}
    assert {name for name in top_level if not name.endswith(".dist-info")} == {"ansible_collections", "muster"}
