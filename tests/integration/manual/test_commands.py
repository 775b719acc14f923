"""Every command in the manual names targets, files, playbooks and flags that exist."""

import re
import subprocess
import sys
from functools import cache

import pytest

from muster.cli import COMMANDS
from tests.support.manual import PAGES, ROOT, blocks


@cache
def help_of(*command):
    return subprocess.run(
        [sys.executable, "-m", "muster", *command, "--help"], capture_output=True, text=True, check=True
    ).stdout


@cache
def playbook_sources():
    return "".join(path.read_text() for part in ("playbooks", "roles") for path in ROOT.glob(f"{part}/**/*.yml"))


@pytest.mark.parametrize("page", PAGES)
def test_commands_name_what_exists(page):
    text = "".join(block.text for block in blocks(page) if block.language == "sh").replace("\\\n", " ")
    text = re.sub(r" # .*", "", text)
    for target in re.findall(r"\bmake ([a-z-]+)", text):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    for path in re.findall(r"\b(?:examples|loadtest)/[\w./-]+", text):
        assert (ROOT / path).exists(), path
    for name, arguments in re.findall(r"ansible-playbook muster\.agones\.(\w+)(.*)", text):
        assert (ROOT / f"playbooks/{name}.yml").exists(), name
        for variable in re.findall(r"-e (\w+)=", arguments):
            assert re.search(rf"\b{variable}\b", playbook_sources()), variable
    for command, arguments in re.findall(r"(?m)(?:^|\()muster ([a-z][a-z-]*(?: [a-z]+)?)(.*?)(?: -- .*)?$", text):
        assert command.split()[0] in COMMANDS
        for flag in re.findall(r" (--[a-z-]+)", arguments):
            assert flag in help_of(*command.split()), f"muster {command} {flag}"
