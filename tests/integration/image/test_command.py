"""What `muster image build` refuses."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--label", "plain"], "--label: write 'plain' as KEY=VALUE"),
        (["--output", "nowhere/muster.tar"], "--output: there is no folder nowhere"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, arguments, message):
    argv = [sys.executable, "-m", "muster", "image", "build", "--tag=example.com/muster:1", *arguments]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert done.stderr.startswith(f"muster image: {message}")
