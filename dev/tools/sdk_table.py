"""`make docs`: write the tables of docs/reference/sdk-compatibility.md from the rules that the modules use."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import versions
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.versions import METHODS

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/sdk-compatibility.md"

_BLOCK = re.compile(r"(<!-- make docs: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def current_page() -> str:
    tables = {"guarantees": _guarantees(), "methods": _methods()}
    return _BLOCK.sub(lambda block: block[1] + tables[block[2]] + block[3], PAGE.read_text())


def _guarantees() -> str:
    newest = versions.NEWEST
    rows = [
        (level, f"{releases} releases", f"1.{newest - releases} to 1.{newest}")
        if releases
        else (level, "No time", "None")
        for level, releases in versions.GUARANTEED_RELEASES.items()
    ]
    return _table(("Level", "Guaranteed for", f"SDK versions covered on 1.{newest}"), rows)


def _methods() -> str:
    starts = sorted({since for method in METHODS.values() for since in method.levels})
    spans = [
        f"1.{start}" if end == start + 1 else f"1.{start} to 1.{end - 1}"
        for start, end in pairwise([*starts, versions.NEWEST + 1])
    ]
    rows = [
        (", ".join(group), *map(method.level_in, starts), method.gate, method.note)
        for method, group in groupby(METHODS, key=METHODS.__getitem__)
    ]
    return _table(("Methods", *spans, "Feature gate", "Note"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(current_page())
