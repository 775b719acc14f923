import itertools

from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import Ending
from tests.support.manual import ROOT
from tests.support.prometheus import DASHBOARD, PANELS
from tools.dashboard.document import FILE, dashboard_json


def test_the_file_is_current():
    assert FILE.read_text() == dashboard_json(), "run `make docs`"


def test_the_panels_fill_the_grid_without_overlap():
    cells = []
    for box in (panel["gridPos"] for panel in DASHBOARD["panels"]):
        cells += itertools.product(range(box["y"], box["y"] + box["h"]), range(box["x"], box["x"] + box["w"]))
    assert sorted(cells) == list(itertools.product(range(max(cells)[0] + 1), range(24)))


def test_no_two_panels_or_variables_share_a_name():
    for items, key in itertools.product((DASHBOARD["panels"], DASHBOARD["templating"]["list"]), ("id", "title")):
        assert len({item.get(key) or item["name"] for item in items}) == len(items)


def test_each_reason_has_a_colour_and_a_line_in_the_reference():
    overrides = PANELS["Ended matches, by reason"]["fieldConfig"]["overrides"]
    assert {each["matcher"]["options"] for each in overrides} == set(Ending)
    reference = (ROOT / "docs/reference/metrics.md").read_text()
    assert [ending for ending in Ending if f"\n| `{ending}` |" not in reference] == []
