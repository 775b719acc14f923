"""The README and the manual, as tests read them."""

import re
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
        match = re.match(r"# ([\w-]+(?:\.\w+)+)\n", self.text)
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
