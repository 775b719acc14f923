"""Writes the report to the files that the options name."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.loadtest.options import flag_of
from muster.loadtest.reports.format import Report
from muster.loadtest.reports.junit import as_junit
from muster.loadtest.reports.page import as_html

_FORMS: dict[str, Callable[[Report], str]] = {
    "audit_report": lambda report: orjson.dumps(report, option=orjson.OPT_INDENT_2).decode() + "\n",
    "junit_report": as_junit,
    "html_report": as_html,
}


def require_writable(paths: Mapping[str, Path]) -> None:
    taken: dict[Path, str] = {}
    for option, path in paths.items():
        folder = next((parent for parent in path.absolute().parents if parent.exists()), path)
        if (path.exists() and not path.is_file()) or not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InvalidError(flag_of(option), f"cannot write {path}; name a file in a folder that you may write to")
        if (first := taken.setdefault(path.resolve(), option)) != option:
            raise InvalidError(flag_of(option), f"names the same file as {flag_of(first)}")


def write_report(report: Report, option: str, path: Path) -> None:
    """The file is renamed into place, so a reader never sees half a report."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(_FORMS[option](report), encoding="utf-8", errors="replace")
    partial.replace(path)
