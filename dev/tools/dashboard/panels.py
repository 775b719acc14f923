"""The kinds of panel that the dashboard uses. The grid is 24 wide, and panels fill it in their order."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import TypeAlias, TypeVar

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    DynamicConfigValue,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
    ValueMap,
    ValueMappingResult,
)

DATA_SOURCE = DataSourceRef("prometheus", "${datasource}")
# The role's default. Grafana would assume 15 s, and then take rates over too few samples.
_SCRAPE_INTERVAL = "30s"

Panel: TypeAlias = stat.Panel | timeseries.Panel | bargauge.Panel | statetimeline.Panel
Steps: TypeAlias = Mapping[float | None, str]
"""The colour from each value upwards. None stands for the lowest."""

_Panel = TypeVar("_Panel", stat.Panel, timeseries.Panel, bargauge.Panel, statetimeline.Panel)


def _asking(panel: _Panel, title: str, description: str, queries: Mapping[str, str], *, now: bool) -> _Panel:
    """`queries` has each query under its legend. With `now`, a value that has gone is not shown as the current one."""
    for letter, (legend, expression) in zip(ascii_uppercase, queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(letter).legend_format(legend).expr(expression)
        panel.with_target(query.instant() if now else query.range().interval(_SCRAPE_INTERVAL))
    return panel.title(title).description(description).datasource(DATA_SOURCE)


def _thresholds(steps: Steps) -> dashboard.ThresholdsConfig:
    values = [Threshold(value, colour) for value, colour in steps.items()]
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(values)


def _latest() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _legend() -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(True)
    return legend.display_mode(options.LegendDisplayMode.LIST).placement(options.LegendPlacement.BOTTOM)


def _tooltip() -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI).sort(options.SortOrder.DESCENDING)


def words(meanings: Mapping[int, tuple[str, str]]) -> ValueMap:
    """Shows each number as a text in a colour."""
    return ValueMap({str(value): ValueMappingResult(*shown, index=value) for value, shown in meanings.items()})


def figure(title: str, description: str, query: str, steps: Steps, unit: str = "short") -> stat.Panel:
    return (
        _asking(stat.Panel(), title, description, {title: query}, now=True)
        .span(6)
        .height(4)
        .unit(unit)
        .thresholds(_thresholds(steps))
        .reduce_options(_latest())
        .graph_mode(options.BigValueGraphMode.NONE)
        .no_value("Unknown")
    )


def chart(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "short",
    *,
    stacked: bool = False,
    colours: Mapping[str, str] | None = None,
) -> timeseries.Panel:
    stacking = options.StackingMode.NORMAL if stacked else options.StackingMode.NONE
    panel = (
        _asking(timeseries.Panel(), title, description, queries, now=False)
        .span(8)
        .height(8)
        .unit(unit)
        .min(0)
        .legend(_legend())
        .tooltip(_tooltip())
        .stacking(common.StackingConfig().mode(stacking))
        # In a stack, the line of a series that is 0 would be drawn over the one below it.
        .line_width(0 if stacked else 1)
        .fill_opacity(80 if stacked else 0)
    )
    return coloured(panel, colours or {})


def coloured(panel: _Panel, colours: Mapping[str, str]) -> _Panel:
    for name, colour in colours.items():
        panel.override_by_name(name, [DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})])
    return panel


def bars(title: str, description: str, legend: str, query: str, steps: Steps, unit: str = "short") -> bargauge.Panel:
    return (
        _asking(bargauge.Panel(), title, description, {legend: query}, now=True)
        .span(8)
        .height(8)
        .unit(unit)
        .min(0)
        .thresholds(_thresholds(steps))
        .reduce_options(_latest())
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
    )


def timeline(title: str, description: str, legend: str, query: str, meanings: ValueMap) -> statetimeline.Panel:
    return (
        _asking(statetimeline.Panel(), title, description, {legend: query}, now=False)
        .span(8)
        .height(8)
        .mappings([meanings])
        # With the default scheme, Grafana would show ranges of thresholds in place of the words.
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color("gray"))
        .legend(_legend())
        .tooltip(_tooltip())
    )
