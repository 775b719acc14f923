import json
import zipfile

import pytest

from tests.support.manual import blocks


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_getting_started_runs_as_written(request, install, source):
    user = install(f"muster-agones[sandbox,loadtest] @ {request.getfixturevalue(source)}")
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
