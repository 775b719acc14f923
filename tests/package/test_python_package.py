import json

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
