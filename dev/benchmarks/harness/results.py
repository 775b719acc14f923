"""A benchmark's figures as a table and as JSON."""

import os
import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import psutil
from rich import box
from rich.table import Table

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from benchmarks.harness.model import Benchmark, Figure

_RESULTS = {True: "[green]met", False: "[bold red]MISSED", None: ""}


def table(title: str, benchmark: Benchmark, figures: Sequence[Figure]) -> Table:
    result = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    result.add_column("Figure")
    for heading in ("Muster", benchmark.baseline, "Ratio", "Target", ""):
        result.add_column(heading, justify="right", no_wrap=True)
    for figure in figures:
        bounds = [f"{sign} {n:g}" for sign, n in ((">=", figure.at_least), ("<=", figure.at_most)) if n is not None]
        result.add_row(
            f"{figure.name}, {figure.unit}" if figure.unit else figure.name,
            _number(figure.value),
            _number(figure.baseline),
            _number(figure.ratio),
            ", ".join(bounds),
            _RESULTS[figure.met],
        )
    return result


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if isinstance(value, int) or value >= 100 else 1 if value >= 10 else 2}f}"


def document(name: str, benchmark: Benchmark, sizes: Mapping[str, int], figures: Sequence[Figure]) -> Json:
    return {
        "format": "muster-benchmark",
        "version": 1,
        "benchmark": name,
        "muster": VERSION,
        "ended": timestamp(time.time()),
        "machine": {
            "cores": len(os.sched_getaffinity(0)),
            "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
            "architecture": platform.machine(),
            "python": platform.python_version(),
        },
        "sandbox": list(benchmark.sandbox or ()),
        "sizes": dict(sizes),
        "baseline": benchmark.baseline,
        "figures": [asdict(figure) | {"ratio": figure.ratio, "met": figure.met} for figure in figures],
    }
