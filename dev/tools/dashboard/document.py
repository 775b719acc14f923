"""The dashboard as a whole: its variables, its rows and its file."""

import itertools
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, DatasourceVariable, QueryVariable, Row
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableOption, VariableRefresh, VariableSort

from tools.dashboard.panels import DATA_SOURCE
from tools.dashboard.questions import QUESTIONS

FILE = Path(__file__).parents[3] / "roles/control_plane/files/dashboard.json"


def _choice(name: str, query: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .id(name)
        .label(name.capitalize())
        .datasource(DATA_SOURCE)
        .query(query)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(VariableOption(selected=True, text="All", value="$__all"))
    )


def dashboard_json() -> str:
    board = (
        Dashboard("Muster")
        .uid("muster")
        .description("Game servers, allocations, rollouts, matches and nodes.")
        .tags(["muster", "agones"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(DatasourceVariable("datasource").id("datasource").label("Data source").type("prometheus"))
        .with_variable(_choice("namespace", "label_values(agones_gameservers_count, namespace)"))
        .with_variable(_choice("fleet", 'label_values(agones_gameservers_count{namespace=~"$namespace"}, fleet_name)'))
    )
    ids = itertools.count(1)
    for question, panels in QUESTIONS.items():
        board.with_row(Row(question).id(next(ids)))
        for panel in panels():
            board.with_panel(panel.id(next(ids)))
    return JSONEncoder(sort_keys=True, indent=2).encode(board.build()) + "\n"
