import json

import pytest
from rich.cells import cell_len
from rich.console import Console

from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.findings import Finding, Survey
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.namespaces import diagnose_namespace
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.templates import new_server, new_set
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from muster.status.board import board
from muster.status.reading import Reading, Rollout, Row, rows_of, totals_of
from tests.support.fleets import fleet
from tests.support.objects import server, stored


def read(fleets, sets, servers, before=()):
    survey = Survey("games", fleets, sets, servers)
    rows = rows_of(survey, totals_of(before, 0), totals_of(fleets, 2))
    return Reading(rows, list(diagnose_namespace(survey, 0, 300)))


def shown(reading, width=80):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(board(reading, width))
    return capture.get()


def lines(reading):
    return [" ".join(line.split()) for line in shown(reading).splitlines()[2:]]


def members(*pairs):
    return [merged(stored(new_server(owner)), {"status": {"state": state}}) for owner, state in pairs]


def test_a_row_has_the_states_the_rate_and_the_rollout_and_a_stall_says_why():
    rolling = stored(fleet(replicas=4, image="arena:2")) | {"status": {"allocations": 10}}
    old, new = stored(new_set(rolling | {"spec": fleet()["spec"]}, 1)), stored(new_set(rolling, 1))
    servers = members((old, "Ready"), (old, "Allocated"), (new, "Ready"), (new, "Starting"), (old, "Shutdown"))

    def reading(**status):
        now = merged(rolling, {"status": {"allocations": 17} | status})
        return read([now], [old, new], [*servers, server("a", "Error")], [rolling])

    assert lines(reading())[:2] == ["games/arena 4 2 1 0 1 0 1 3.5 rolling 1/3", "games/- 0 0 0 0 1 0"]
    assert reading().as_json(0)["fleets"][0] == {
        "namespace": "games",
        "name": "arena",
        "replicas": 4,
        "servers": {"ready": 2, "allocated": 1, "reserved": 0, "starting": 1, "failed": 0, "stopping": 1},
        "allocations_per_second": 3.5,
        "rollout": {"state": "rolling", "ready": 1, "wanted": 3},
    }
    stalled = lines(reading(conditions=[{"type": "Stalled", "status": "True", "message": "no [image]"}]))
    assert (stalled[0].endswith("stalled 1/3"), "no [image]" in " ".join(stalled)) == (True, True)


def test_a_full_fleet_is_not_shown_as_done():
    full = stored(fleet(replicas=1))
    server_set = stored(new_set(full, 1))
    assert lines(read([full], [server_set], members((server_set, "Allocated"))))[:3] == [
        "games/arena 1 0 1 0 0 0 0 exhausted",
        "",
        "warning: Fleet games/arena",
    ]


@pytest.mark.parametrize("length", [1, 8, 63])
def test_long_names_and_large_figures_fit_80_columns_and_nothing_is_cut(length):
    counts = dict.fromkeys("abcdef", 10000)
    row = Row("n" * length, "f" * length, counts, 60000, 1234.5, Rollout("stalled", 10000, 40000))
    wide = Finding("set_aside", "error", f"Fleet {row.namespace}/{row.name}", "界" * 5000, "Mend it.")
    text = shown(Reading([row], [wide] * 12))
    assert max(map(cell_len, text.splitlines())) <= 80
    assert text.replace("\n", "").count(f"{row.namespace}/{row.name}") == 11
    assert f"60000 {'10000 ' * 6}1234.5 stalled 10000/40000" in [
        " ".join(line.split()[-10:]) for line in text.splitlines()
    ]
    assert "set_aside has 2 more findings" in text


def test_text_from_the_cluster_is_shown_and_never_obeyed():
    hostile = "\x1b[2J\x9b31m\u202e\r\n\x07[/bold][link=x]:smile:é"
    spelt = r"\u001b[2J\u009b31m\u202e\r\n\u0007[/bold][link=x]:smile:é"
    stalled = stored(fleet(hostile)) | {
        "status": {"conditions": [{"type": "Stalled", "status": "True", "message": hostile}]}
    }
    odd = server(
        "a", labels={"agones.dev/fleet": f"x{hostile}"}, metadata={"annotations": {"muster/set-aside": hostile}}
    )
    reading = read([stalled], [], [odd])
    text = shown(reading, 300)
    assert all(line.isprintable() for line in text.split("\n"))
    assert text.count(spelt) == 6
    assert f"it is set aside: {spelt}" in text
    assert json.loads(json.dumps(reading.as_json(0)))["findings"][-1]["problem"] == f"it is set aside: {spelt}"
