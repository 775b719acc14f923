"""From options to a run's settings, its plan and its share of the load."""

from itertools import islice, takewhile
from pathlib import Path

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.loadtest.calls.arrivals import Arrivals
from muster.loadtest.options import DOORS, defaults_of, flag_of
from muster.loadtest.plan import Plan, plan_for
from muster.loadtest.recording.evidence import Expectations, Seats
from muster.loadtest.running.fleet_changes import sizes
from muster.loadtest.scenarios import SCENARIOS
from muster.loadtest.settings import read_settings
from tests.support.allocators import Pki

ROOT = Path(__file__).parents[3]
HOST = "http://127.0.0.1:1"


def settings_of(scenario="allocate", host=HOST, **options):
    return read_settings(SCENARIOS[scenario], {"fleet": "arena"} | options, host)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"fleet": ""}, "--fleet"),
        ({"fleet": "arena,other!=x"}, "--fleet"),
        ({"fleet": "a" * 64}, "--fleet"),
        ({"namespace": "../x"}, "--namespace"),
        ({"pause": -1}, "--pause"),
        ({"ready_grace": "nan"}, "--ready-grace"),
        ({"match_seconds": "soon"}, "--match-seconds"),
        ({"allocator_ca": __file__}, "--allocator-ca"),
        ({"client_cert": "nowhere.crt"}, "--client-cert"),
        ({"client_key": "client.key"}, "--client-key"),
        ({"host": None}, "--host"),
        ({"host": "127.0.0.1:1"}, "--host"),
        ({"host": f"{HOST},"}, "--host"),
        ({"host": "http://127.0.0.1:port"}, "--host"),
        ({"door": "smtp"}, "--door"),
        ({"max_p99_ms": "inf"}, "--max-p99-ms"),
        ({"max_failed_percent": "101"}, "--max-failed-percent"),
        ({"scenario": "steady"}, "--rate"),
        ({"scenario": "steady", "rate": 1, "connections": 0}, "--connections"),
        ({"scenario": "burst", "calls": "1.5"}, "--calls"),
        ({"scenario": "churn", "hold_seconds": 0}, "--hold-seconds"),
        ({"scenario": "churn", "rate": 5, "pause": 1}, "--pause"),
        ({"scenario": "capacity", "start_rate": 50, "max_rate": 10}, "--max-rate"),
        ({"scenario": "capacity", "step_seconds": 3}, "--step-seconds"),
        ({"scenario": "capacity", "precision_percent": 0}, "--precision-percent"),
        ({"scenario": "watch", "command": "./no-such-matchmaker"}, "--command"),
        ({"scenario": "watch", "command": "echo 'unclosed"}, "--command"),
        ({"scenario": "watch", "command": " "}, "--command"),
        ({"tolerance_percent": -1}, "--tolerance-percent"),
        ({"fault": "meteor"}, "--fault"),
        ({"fault": "reply-lost", "door": "grpc"}, "--fault"),
        ({"fault": "reply-lost", "fault_replies": 0}, "--fault-replies"),
    ],
)
def test_bad_option_is_named(options, field):
    with pytest.raises(InvalidError) as error:
        settings_of(**options)
    assert error.value.field == field


def test_certificate_that_would_go_unused_is_refused(tmp_path):
    issuer = str(Pki(tmp_path).folder / "ca.crt")
    assert settings_of(host="https://127.0.0.1:1", allocator_ca=issuer).tls.issuer == issuer
    with pytest.raises(InvalidError, match="only with an https --host"):
        settings_of(allocator_ca=issuer)


def test_web_form_text_and_several_hosts():
    form = {"pause": "0.5", "match_seconds": "30", "other_callers": "true", "max_p99_ms": "250", "min_rate": ""}
    settings = settings_of(host=f"{HOST}/, http://127.0.0.1:2", **form)
    assert (settings.hosts, settings.pause) == ((HOST, "http://127.0.0.1:2"), 0.5)
    assert settings.expectations == Expectations(match_seconds=30, other_callers=True)
    assert settings.thresholds == {"max_p99_ms": 250, "max_failed_percent": 0}


def test_kubernetes_door_needs_no_host():
    assert settings_of(door="kubernetes", host=None).hosts == ()


def fleet(ready=4, **template):
    spec = {"replicas": 5, "template": {"spec": template}}
    return {"metadata": {"namespace": "games"}, "spec": spec, "status": {"readyReplicas": ready}}


BOTH = {"counters": {"rooms": {}, "players": {}}, "lists": {"players": {}}}


@pytest.mark.parametrize(
    ("options", "found", "plan"),
    [
        ({"scenario": "burst"}, fleet(), Plan("games", calls=4)),
        ({"scenario": "burst", "calls": 9}, fleet(), Plan("games", calls=9)),
        ({"scenario": "shared"}, fleet(counters={"rooms": {}}), Plan("games", seats=Seats("Counter", "rooms"))),
        ({"scenario": "shared", "seats": "players"}, fleet(**BOTH), Plan("games", seats=Seats("List", "players"))),
    ],
)
def test_plan_fills_in_what_the_fleet_says(options, found, plan):
    assert Plan.from_json(plan_for(settings_of(**options), found).as_json()) == plan


@pytest.mark.parametrize(
    ("options", "found", "message"),
    [
        ({"scenario": "burst"}, fleet(ready=0), "--calls: the fleet has no Ready server"),
        ({"scenario": "shared"}, fleet(), "--seats: .* it has: none"),
        ({"scenario": "shared"}, fleet(**BOTH), "--seats: .* it has: rooms, players"),
        ({"scenario": "scale_down", "scale_to": 5}, fleet(), "--scale-to: must be below"),
    ],
)
def test_scenario_that_the_fleet_cannot_play_is_refused(options, found, message):
    with pytest.raises(InvalidError, match=message):
        plan_for(settings_of(**options), found)


@pytest.mark.parametrize("workers", [1, 2, 7])
def test_workers_share_the_arrivals_with_none_lost_or_doubled(workers):
    assert sum(len(list(Arrivals(index, workers, burst=5))) for index in range(workers)) == 5
    shares = [Arrivals(index, workers, rate=4) for index in range(workers)]
    due = [list(takewhile(lambda offset: offset <= 10, share)) for share in shares]
    assert sorted(offset for share in due for offset in share) == [number / 4 for number in range(41)]
    assert [share.due_by(10) for share in shares] == list(map(len, due))
    assert shares[0].due_by(-0.5) == 0


def test_scale_down_moves_in_even_steps_and_ends_at_its_target():
    assert list(islice(sizes(100, 10, 1), 9)) == [70, 40, 10]
    assert list(sizes(3, 0, 0)) == [0]


def test_files_role_and_manual_know_every_scenario_and_option():
    assert {path.stem for path in ROOT.glob("loadtest/[a-z]*.py")} == set(SCENARIOS)
    role = yaml.safe_load((ROOT / "roles/loadtest/meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    # The role tests a fleet of its own, to which no matchmaker would send any load.
    assert role["options"]["loadtest_scenario"]["choices"] == [name for name in SCENARIOS if name != "watch"]
    assert role["options"]["loadtest_door"]["choices"] == list(DOORS)
    defaults = {name: option["default"] for name, option in role["options"].items() if "default" in option}
    assert defaults == yaml.safe_load((ROOT / "roles/loadtest/defaults/main.yml").read_text())
    flags = {flag_of(key) for scenario in SCENARIOS.values() for key in defaults_of(scenario)}
    page = "".join(path.read_text() for path in ROOT.glob("docs/reference/**/loadtest*.md"))
    assert [name for name in (*SCENARIOS, *flags, *role["options"]) if f"`{name}" not in page] == []
