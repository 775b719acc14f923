"""The operator's guide, as it is written. `make test-package` follows those for CI authors and load testers."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.guides import follow
from tests.support.manual import ROOT
from tests.support.modules import environment


@pytest.mark.second_sandbox
@pytest.mark.timeout(900)
def test_the_operator_s_guide(tmp_path):
    variables = environment(os.devnull) | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "MUSTER_SANDBOX": str(tmp_path / "sandbox"),
        "NO_COLOR": "1",
    }
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    follow("docs/guides/operator.md", tmp_path, variables)
