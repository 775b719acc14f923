"""What `python -m benchmarks` refuses."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["alocation"], "choose from agones, allocation"),
        (["--size", "servers=0"], "N above 0"),
        (["agones"], "give --agones-programs"),
        (["--agones-programs", "."], "lacks controller"),
        (["--agones-url", "http://127.0.0.1:1"], "needs both"),
    ],
)
def test_bad_argument_is_refused_before_anything_starts(arguments, advice, tmp_path):
    command = [sys.executable, "-m", "benchmarks", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert advice in result.stderr
