import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from loadtest.harness.audit import Audit, Check, Finding
from loadtest.harness.evidence import Expectations, Outcome
from loadtest.harness.report import build_report, describe, write_report
from loadtest.harness.settings import read_settings

OPTIONS = {"fleet": "arena", "namespace": "", "pause": 0, "match_seconds": 0, "ready_grace": 2, "other_callers": False}
HOST = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("change", "host", "field"),
    [
        ({"fleet": ""}, HOST, "--fleet"),
        ({"fleet": "arena,other!=x"}, HOST, "--fleet"),
        ({"fleet": "a" * 64}, HOST, "--fleet"),
        ({"namespace": "../x"}, HOST, "--namespace"),
        ({"pause": -1}, HOST, "--pause"),
        ({"ready_grace": "nan"}, HOST, "--ready-grace"),
        ({"match_seconds": "soon"}, HOST, "--match-seconds"),
        ({"allocator_ca": __file__}, HOST, "--allocator-ca"),
        ({"client_cert": "nowhere.crt"}, HOST, "--client-cert"),
        ({"client_key": "client.key"}, HOST, "--client-key"),
        ({}, None, "--host"),
        ({}, "127.0.0.1:1", "--host"),
        ({}, f"{HOST},", "--host"),
        ({}, "http://127.0.0.1:port", "--host"),
    ],
)
def test_bad_option_is_named(change, host, field):
    with pytest.raises(InvalidError) as error:
        read_settings(OPTIONS | change, host)
    assert error.value.field == field


def test_web_form_text_and_several_hosts():
    form = {"pause": "0.5", "match_seconds": "30", "other_callers": "true"}
    settings = read_settings(OPTIONS | form, f"{HOST}/, http://127.0.0.1:2")
    assert (settings.hosts, settings.pause) == ((HOST, "http://127.0.0.1:2"), 0.5)
    assert settings.expectations == Expectations(match_seconds=30, ready_grace=2, other_callers=True)


def report_of(findings=(), doubts=()):
    servers = {"received": 0, "reused": 0, "allocated_before": 0, "retired_idle": 0}
    result = Audit(findings, doubts, dict.fromkeys(Outcome, 0), servers)
    return build_report(result, read_settings(OPTIONS | {"namespace": "games"}, HOST), {"id": "1"})


def test_report_counts_every_finding_but_lists_a_bounded_number(tmp_path):
    findings = [Finding(Check.LEAKED_SERVER, f"s{n}", ("t",) * 50, f"s{n} leaked") for n in range(150)]
    write_report(report_of(findings), tmp_path / "new" / "audit.json")
    report = json.loads((tmp_path / "new" / "audit.json").read_text())
    leaks = report["checks"]["leaked_server"]
    assert (report["format"], report["version"], report["verdict"]) == ("muster-loadtest-report", 1, "failed")
    assert (leaks["count"], len(leaks["findings"]), len(leaks["findings"][0]["tickets"])) == (150, 100, 10)
    assert report["checks"]["double_allocation"]["verdict"] == "passed"
    assert all(part in describe(report) for part in ("games/arena: FAILED", "s0 leaked", "and 147 more"))


def test_no_check_is_called_passed_under_doubt():
    report = report_of(doubts=["the watch expired"])
    assert {check["verdict"] for check in report["checks"].values()} == {"inconclusive"}
    assert "the watch expired" in describe(report)
