"""Runs each user's guide as it is written, in a sandbox of its own, and compares the output that the guide shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.manual import ROOT, blocks, shell
from tests.support.modules import environment

pytestmark = pytest.mark.timeout(900)

NEXT_BLOCK = "-- next block --"


@pytest.fixture
def follow(tmp_path):
    variables = environment(os.devnull) | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "MUSTER_SANDBOX": str(tmp_path / "sandbox"),
        "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path / "ephemeral"),
        "NO_COLOR": "1",
    }

    def run(page):
        save_files([*blocks("docs/getting-started.md"), *blocks(page)], tmp_path)
        commands, shown = steps_of(page)
        outputs = shell(f"echo '{NEXT_BLOCK}'\n".join(commands), tmp_path, variables).split(NEXT_BLOCK)
        assert any(shown), f"{page} shows no output"
        for expected, output in zip(shown, outputs, strict=True):
            for piece in re.split(r"\n|\.\.\.", expected):
                assert wording(piece) in wording(output), output

    yield run
    for left in list(tmp_path.rglob("sandbox")):
        subprocess.run([sys.executable, "-m", "muster", "sandbox", "down", "--dir", left], env=variables, check=True)


def save_files(found, folder):
    for block in found:
        if block.file_name:
            (folder / block.file_name).parent.mkdir(parents=True, exist_ok=True)
            (folder / block.file_name).write_text(block.text)


def steps_of(page):
    """Returns the blocks of commands, and the output that the page shows after each. `# fails` means that it must."""
    commands, shown = [], []
    for block in blocks(page):
        if block.language == "sh":
            commands.append(block.text.replace("  # fails", " && exit 1"))
            shown.append("")
        elif block.language == "text":
            shown[-1] += block.text
    return commands, shown


def wording(text):
    """Leaves out what differs between runs: random names, numbers and the width of columns."""
    text = re.sub(r"\b(arena|loadtest)(-\w{5,})+", r"\1-NAME", text)
    return " ".join(re.sub(r"\d+([.,]\d+)*", "N", text).split())


def test_the_operator_s_guide(follow, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    follow("docs/guides/operator.md")


@pytest.mark.second_sandbox
def test_the_ci_author_s_guide(follow, tmp_path):
    follow("docs/guides/ci.md")
    assert list((tmp_path / "sandbox-logs").rglob("*.log"))


@pytest.mark.exclusive
def test_the_load_tester_s_guide(follow, tmp_path):
    follow("docs/guides/load-testing.md")
    assert "<failure" in (tmp_path / "junit.xml").read_text()
    assert (tmp_path / "report.html").exists()
    assert (tmp_path / "loadtest-report/report.json").exists()
