"""What a benchmark declares, and what it gives back."""

import importlib
import pkgutil
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import benchmarks


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    value: float
    baseline: float | None = None
    """The same measurement, in the same run, of what the benchmark compares itself with."""
    at_least: float | None = None
    at_most: float | None = None
    """A target bounds the ratio if there is a baseline, else the value."""
    required: bool = False
    """Missing this target is a fault on any machine, and fails the run."""

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline if self.baseline else None

    @property
    def met(self) -> bool | None:
        """Whether the figure meets its target, or None if it has no target."""
        if self.at_least is None and self.at_most is None:
            return None
        judged = self.value if self.baseline is None else self.ratio
        if judged is None:
            return False
        return (self.at_least is None or judged >= self.at_least) and (self.at_most is None or judged <= self.at_most)


def never(name: str, count: int) -> Figure:
    return Figure(name, "", count, at_most=0, required=True)


@dataclass(frozen=True)
class Benchmark:
    summary: str
    baseline: str
    """What the figures are compared with."""
    sandbox: Sequence[str] | None
    """Options for the benchmark's sandbox. With None, `measure` starts its own sandboxes and also takes `agones`."""
    sizes: Mapping[str, int]
    """Keyword arguments for `measure`, which `--size` overrides."""
    measure: Callable[..., Coroutine[Any, Any, list[Figure]]]
    needs_agones: bool = False


@dataclass(frozen=True)
class Agones:
    """The Agones to compare with: a folder of its programs, or a cluster that is already running."""

    programs: Path | None = None
    kubeconfig: Path | None = None
    url: str | None = None


class BenchmarkError(Exception):
    """The measurement could not be made."""


def names() -> list[str]:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    return sorted(module.name for module in modules if not module.ispkg and not module.name.startswith("_"))


def load(name: str) -> Benchmark:
    benchmark: Benchmark = importlib.import_module(f"benchmarks.{name}").BENCHMARK
    return benchmark
