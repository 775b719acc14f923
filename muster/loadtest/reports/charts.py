"""The geometry of the page's charts, which are plain SVG so that the page needs no script."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

WIDTH, HEIGHT = 960, 230
LEFT, RIGHT, TOP, BOTTOM = 56, WIDTH - 16, 22, HEIGHT - 28

Values = Sequence[float | None]


@dataclass(frozen=True)
class Shape:
    name: str
    path: str


@dataclass(frozen=True)
class Chart:
    shapes: Sequence[Shape]
    filled: bool
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]


def x_of(second: float, seconds: Sequence[float]) -> float:
    return round(LEFT + (RIGHT - LEFT) * min(max(second / seconds[-1], 0), 1), 1)


def stacked(seconds: Sequence[float], layers: Mapping[str, Values], *, whole: bool = False) -> Chart:
    """A column for each point, reaching back to the point before. Layers that are always 0 are left out."""
    totals = [sum(value or 0 for value in column) for column in zip(*layers.values(), strict=True)]
    ticks = ticks_to(max(totals), 4, whole=whole)
    edges = [x_of(second, seconds) for second in (0, *seconds)]
    floors, shapes = [0.0] * len(seconds), []
    for name, values in layers.items():
        parts = []
        for at, value in enumerate(values):
            if value:
                low, high = _y_of(floors[at], ticks), _y_of(floors[at] + value, ticks)
                parts.append(f"M{edges[at]} {low}V{high}H{edges[at + 1]}V{low}Z")
                floors[at] += value
        if parts:
            shapes.append(Shape(name, "".join(parts)))
    return _chart(shapes, seconds, ticks, filled=True)


def lines(seconds: Sequence[float], curves: Mapping[str, Values]) -> Chart:
    """A curve breaks where nothing was measured."""
    ticks = ticks_to(max(value or 0 for values in curves.values() for value in values), 4)
    middles = [x_of((before + after) / 2, seconds) for before, after in zip((0, *seconds), seconds, strict=False)]
    shapes = []
    for name, values in curves.items():
        parts = []
        for measured, run in groupby(zip(middles, values, strict=True), lambda point: point[1] is not None):
            if measured:
                # A line of no length is drawn as a dot, so a lone point shows.
                parts.append("M" + "L".join(f"{x} {_y_of(value or 0, ticks)}" for x, value in run) + "h0")
        if parts:
            shapes.append(Shape(name, "".join(parts)))
    return _chart(shapes, seconds, ticks, filled=False)


def ticks_to(top: float, most: int, *, whole: bool = False) -> list[float]:
    """Round values from 0 to `top` or just past it, in at most `most` steps."""
    rough = max(top / most, 1 if whole or not top else 0)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * number for number in range(max(math.ceil(top / step), 1) + 1)]


def _y_of(value: float, ticks: Sequence[float]) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * value / ticks[-1], 1)


def _chart(shapes: Sequence[Shape], seconds: Sequence[float], ticks: Sequence[float], *, filled: bool) -> Chart:
    times = [second for second in ticks_to(seconds[-1], 10) if second <= seconds[-1]]
    x_ticks = [(x_of(second, seconds), f"{second:,.6g} s") for second in times]
    return Chart(shapes, filled, x_ticks, [(_y_of(tick, ticks), f"{tick:,.9g}") for tick in ticks])
