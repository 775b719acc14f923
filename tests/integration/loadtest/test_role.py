"""The playbook, beside a fleet in use that has the very name and labels of the manifest that it is given."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from types import SimpleNamespace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    key_of,
    labels_of,
    name_of,
    version_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import (
    ALLOCATED,
    READY,
    is_leaving,
    state_of,
)
from muster.sandbox.ports import claim_port
from tests.integration.loadtest.faulty_allocator import serving
from tests.support.decoys import plant_decoys
from tests.support.fleets import fleet, servers_of
from tests.support.install.playbooks import playbook
from tests.support.manual import ROOT
from tests.support.modules import ansible_playbook
from tests.support.servers import post, sdk_allocate
from tests.support.waiting import eventually

REPORTS = ["junit.xml", "locust.log", "report.html", "report.json"]


@pytest.fixture
def run(sandbox, api, namespace, make_fleet, tmp_path):
    """Also requires that the fleet in use was not touched."""
    [match, _] = make_fleet(labels={"mode": "ranked"})
    sdk_allocate(api, *key_of(match))

    def in_use():
        versions = {name_of(server): version_of(server) for server in servers_of(api, namespace, "arena")}
        return api.get(FLEETS, namespace, "arena")["metadata"]["generation"], versions

    before = in_use()

    def play(*flags, simulate=None, **variables):
        (tmp_path / "arena.json").write_text(
            json.dumps(fleet(replicas=3, labels={"mode": "ranked"}, simulate=simulate))
        )
        given = {"fleet_src": str(tmp_path / "arena.json"), "namespace": namespace, "report_dir": str(tmp_path / "out")}
        named = {f"loadtest_{key}": value for key, value in (given | variables).items()}
        return playbook("loadtest", *flags, environment=sandbox.environment(), **named)

    yield play
    assert in_use() == before


def others(api, namespace, resource):
    return [each for each in api.list(resource, namespace) if not name_of(each).startswith("arena")]


def test_runs_on_its_own_fleet_fetches_the_reports_and_cleans_up(run, api, namespace, tmp_path):
    port = claim_port()
    output, changed = run(
        workers=2,
        options={"calls": 7, "ready_grace": 30, "max_p99_ms": 30000, "master_bind_port": port, "master_port": port},
    )

    assert changed, output
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert (report["verdict"], report["calls"]["allocated"], report["run"]["workers"]) == ("passed", 3, 2)
    assert report["thresholds"]["max_p99_ms"]["limit"] == 30000
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == REPORTS
    assert f"{report['target']['fleet']}: PASSED, but most calls were refused" in output
    assert others(api, namespace, FLEETS) == others(api, namespace, GAMESERVERS) == []


def test_run_that_is_worse_than_its_baseline_fails(run, tmp_path):
    # Nothing was refused in this baseline, but one of the run's two calls will be.
    baseline = str(ROOT / "tests/unit/loadtest/first-release-report.json")
    output, changed = run(baseline=baseline, replicas=1, options={"calls": 2, "ready_grace": 30, "tolerance_ms": 30000})

    compared = json.loads((tmp_path / "out/report.json").read_text())["baseline"]["figures"]
    assert (changed, compared["max_refused_percent"]["verdict"], compared["max_p99_ms"]["verdict"]) == (
        None,
        "failed",
        "passed",
    )
    assert "FAILED   refused calls: 50% (baseline: 0%; wanted: at most 1%)" in output

    output, changed = run(baseline=str(tmp_path / "out/report.json"))
    assert (changed, "Copy an earlier report.json elsewhere" in output) == (None, True)
    assert (tmp_path / "out/report.json").exists()


def test_failed_run_is_reported_and_cleaned_up_but_for_a_strangers_match(run, api, namespace, allocator_url, tmp_path):
    strangers = []

    def answer(request):
        """The stranger comes while the run's one call is in flight, and so surely during the audit."""
        strangers.append(next(each for each in others(api, namespace, GAMESERVERS) if state_of(each) == READY))
        sdk_allocate(api, *key_of(strangers[0]))
        return post(allocator_url, request)

    def staying():
        return {name_of(each): state_of(each) for each in others(api, namespace, GAMESERVERS) if not is_leaving(each)}

    go_between = SimpleNamespace(answer=answer, release=Event())
    with serving(go_between) as url, ThreadPoolExecutor() as threads:
        playing = threads.submit(partial(run, host=url, options={"calls": 1}, wait_timeout=90))
        (stranger,) = eventually(lambda: strangers, 90)
        assert "mode" not in labels_of(stranger)

        eventually(lambda: not any(not is_leaving(each) for each in others(api, namespace, FLEETS)), 90)
        eventually(lambda: staying() == {name_of(stranger): ALLOCATED})
        api.delete(GAMESERVERS, namespace, name_of(stranger))
        output, changed = playing.result()

    assert changed is None
    assert f"{name_of(stranger)} turned Allocated for no call of this run" in output
    assert json.loads((tmp_path / "out/report.json").read_text())["verdict"] == "failed"
    assert others(api, namespace, FLEETS) == others(api, namespace, GAMESERVERS) == []


def test_fleet_that_never_turns_ready_is_removed_and_no_old_report_is_left(run, api, namespace, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/junit.xml").write_text("of an earlier run")
    output, changed = run(simulate="never", wait_timeout=3)

    assert changed is None
    assert "Run the scenario" not in output
    assert not list((tmp_path / "out").iterdir())
    eventually(lambda: others(api, namespace, FLEETS) == others(api, namespace, GAMESERVERS) == [])


def test_check_mode_and_bad_options_create_nothing(run, tmp_path):
    output, changed = run("--check")
    assert changed == 1, output

    for options, complaint in (({"fleet": "arena"}, "may not hold what the role sets"), ({"calls": -1}, "--calls: ")):
        output, changed = run(options=options)
        assert (changed, complaint in output, "Create the fleet" in output) == (None, True, False), output
    assert not (tmp_path / "out").exists()


def test_nothing_is_imported_from_the_playbook_s_folder(sandbox, namespace, tmp_path):
    # With pipelining, Ansible itself would import these from there, for any module.
    plant_decoys(tmp_path, but=sys.stdlib_module_names)
    variables = {"loadtest_fleet_definition": fleet(), "loadtest_namespace": namespace, "loadtest_door": "kubernetes"}
    variables["ansible_python_interpreter"] = sys.executable
    book = [{"hosts": "localhost", "gather_facts": False, "vars": variables, "roles": ["muster.agones.loadtest"]}]
    (tmp_path / "site.yml").write_text(json.dumps(book))
    output = ansible_playbook(sandbox.kubeconfig, "--check", "site.yml", cwd=tmp_path)
    assert "ok: " in output.partition("Check the load test's options")[2].splitlines()[1]
