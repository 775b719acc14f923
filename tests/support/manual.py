"""The README and the manual, as tests read them."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]


@dataclass(frozen=True)
class Block:
    section: str
    language: str
    text: str

    @property
    def file_name(self):
        """Where the page tells the reader to save it, by a comment in its first line."""
        match = re.match(r"# ([\w/-]+(?:\.\w+)+)\n", self.text)
        return match and match[1]


def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text())


def blocks(page):
    found, section, parsed = [], "", tokens(page)
    for at, token in enumerate(parsed):
        if token.type == "heading_open":
            section = parsed[at + 1].content
        elif token.type == "fence":
            found.append(Block(section, token.info, token.content))
    return found


def shell(script, folder, variables):
    """Runs a page's commands and returns their output. Any command that fails stops the test."""
    with (folder / "output").open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(["sh", "-ec", script], cwd=folder, env=variables, process_group=0, **streams)
    try:
        code = process.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    text = (folder / "output").read_text()
    assert code == 0, text
    return text
