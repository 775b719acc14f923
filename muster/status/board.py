"""The table of fleets, and the findings below it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.findings import ERROR, Finding
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.supply import (
    AT_MAXIMUM,
    AUTOSCALERS,
    EXHAUSTED,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from muster.status.reading import Reading, Row

_COLUMNS = ("Want", "Ready", "Alloc", "Rsvd", "Start", "Fail", "Stop", "Alloc/s")
_SHOWN_PER_CHECK = 10
_LONGEST_PROBLEM = 1000
# What a fleet shows in place of "done", the gravest first.
_SHORTAGES = {EXHAUSTED: "exhausted", AUTOSCALERS: "cannot scale", AT_MAXIMUM: "at maximum"}


def board(reading: Reading, width: int) -> Group:
    table = _table(reading, width) if reading.rows else [Text("There are no fleets or game servers.")]
    return Group(*table, *_notes(reading.findings))


def _table(reading: Reading, width: int) -> Iterator[Text]:
    """Rich's own table would squeeze a long name into a few columns. Here it gets a line of its own."""
    names = [_text(f"{row.namespace}/{row.name or '-'}", "" if row.rollout else "dim") for row in reading.rows]
    figures = list(map(_figures, reading.rows))
    ends = [_progress(row, reading.findings) for row in reading.rows]
    widths = [max(map(len, column)) for column in zip(_COLUMNS, *figures, strict=True)]
    columns = (*widths, max(len("Rollout"), *map(len, ends)))
    longest = max(len("Fleet"), *(name.cell_len for name in names))
    gap = "  " if longest + sum(columns) + 2 * len(columns) <= width else " "
    rest = sum(columns) + len(gap) * len(columns)
    first = max([len("Fleet"), *(name.cell_len for name in names if name.cell_len + rest <= width)])

    def line(name: Text, cells: Sequence[str], end: Text, style: str = "") -> Text:
        right = (cell.rjust(each) for cell, each in zip(cells, widths, strict=True))
        text = Text.assemble(name, " " * (first - name.cell_len), gap, gap.join(right), gap, end, style=style)
        text.rstrip()
        return text

    yield line(Text("Fleet"), _COLUMNS, Text("Rollout"), "bold")
    yield Text("-" * min(first + rest, width))
    for name, cells, end in zip(names, figures, ends, strict=True):
        if name.cell_len > first:
            yield name
        yield line(Text() if name.cell_len > first else name, cells, end)


def _figures(row: Row) -> list[str]:
    figures = (row.replicas, *row.servers.values(), row.allocations_per_second)
    return ["" if figure is None else str(figure) for figure in figures]


def _progress(row: Row, findings: list[Finding]) -> Text:
    if (rollout := row.rollout) is None:
        return Text()
    if rollout.state == "deleting":
        return Text("deleting", "yellow")
    if rollout.state != "done":
        return Text(
            f"{rollout.state} {rollout.ready}/{rollout.wanted}", "red" if rollout.state == "stalled" else "yellow"
        )
    own = {each.check: each for each in findings if each.fleet == (row.namespace, row.name)}
    shortages = (Text(word, _colour(own[check])) for check, word in _SHORTAGES.items() if check in own)
    return next(shortages, Text("done", "green"))


def _notes(findings: list[Finding]) -> Iterator[RenderableType]:
    seen: Counter[str] = Counter()
    if findings:
        yield Text()
    for finding in findings:
        seen[finding.check] += 1
        if seen[finding.check] <= _SHOWN_PER_CHECK:
            problem = finding.problem[:_LONGEST_PROBLEM] + "..." * (len(finding.problem) > _LONGEST_PROBLEM)
            yield _text(f"{finding.severity}: {finding.subject}", _colour(finding))
            yield Padding(Group(_text(problem), _text(finding.advice, "dim")), (0, 0, 0, 2), expand=False)
    for check, count in seen.items():
        if count > _SHOWN_PER_CHECK:
            yield Text(f"The check {check} has {count - _SHOWN_PER_CHECK} more findings. --json lists them all.")


def _colour(finding: Finding) -> str:
    return "red" if finding.severity == ERROR else "yellow"


def _text(content: str, style: str = "") -> Text:
    """Rich would read a plain string as markup, and would pass escape codes on to the terminal."""
    return Text(printable(content), style)
