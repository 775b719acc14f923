"""Runs a guide as it is written, and compares the output that it shows."""

import re
import subprocess
import sys

from tests.support.manual import blocks, shell

NEXT_BLOCK = "-- next block --"


def follow(page, folder, variables):
    try:
        save_files([*blocks("docs/getting-started.md"), *blocks(page)], folder)
        commands, shown = steps_of(page)
        outputs = shell(f"echo '{NEXT_BLOCK}'\n".join(commands), folder, variables).split(NEXT_BLOCK)
    finally:
        for left in [state.parent for state in folder.rglob("sandbox/state.json")]:
            subprocess.run([sys.executable, "-m", "muster", "sandbox", "down", "--dir", left], check=True)
    assert any(shown), f"{page} shows no output"
    for expected, output in zip(shown, outputs, strict=True):
        for piece in re.split(r"\n|\.\.\.", expected):
            assert wording(piece) in wording(output), output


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
