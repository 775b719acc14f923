"""What `python -m chaos` reports when it cannot run."""

import json

from typer.testing import CliRunner

from chaos.__main__ import app


def test_a_sandbox_that_does_not_start_is_inconclusive_whatever_the_last_report_said(tmp_path):
    (tmp_path / "chaos.json").write_text('{"verdict": "passed"}')
    result = CliRunner().invoke(app, ["--reports", str(tmp_path)], env={"MUSTER_SANDBOX_BINARIES": str(tmp_path)})
    assert result.exit_code == 3
    assert "inconclusive" in result.output
    assert "broke off" in json.loads((tmp_path / "chaos.json").read_text())["doubts"][0]
