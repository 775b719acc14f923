import json
from collections import Counter

import pytest
from typer.testing import CliRunner

from chaos.__main__ import app
from chaos.faults.schedule import Kind, Options, lanes


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_gives_one_schedule_with_every_fault_in_each_round(seed):
    schedule = lanes(Options(seed, 5000, 3, 60))
    assert schedule == lanes(Options(seed, 5000, 3, 60)) != lanes(Options(seed + 1, 5000, 3, 60))
    steps = [step for lane in schedule for step in lane]
    assert Counter(step.kind for step in steps) == dict.fromkeys(Kind, 3)
    assert sum(step.rolls for step in steps) == 3
    assert all(0 < step.after_allocations < 5000 for step in steps)


def test_a_sandbox_that_does_not_start_is_inconclusive_whatever_the_last_report_said(tmp_path):
    (tmp_path / "chaos.json").write_text('{"verdict": "passed"}')
    result = CliRunner().invoke(app, ["--reports", str(tmp_path)], env={"MUSTER_SANDBOX_BINARIES": str(tmp_path)})
    assert result.exit_code == 3
    assert "inconclusive" in result.output
    assert "broke off" in json.loads((tmp_path / "chaos.json").read_text())["doubts"][0]
