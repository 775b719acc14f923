import re
import subprocess

from tests.support.manual import ROOT

LOCK = ROOT / "dev-requirements.lock"
# A name that is reserved for examples.
REPOSITORY = "https://example.com/muster"


def call(*argv, **options):
    process = subprocess.run(list(map(str, argv)), input="", capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def locked_versions(lock=LOCK):
    """The lock file as constraints. pip takes no hashes beside a local package."""
    return "\n".join(re.findall(r"(?m)^([a-z].*) \\$", lock.read_text()))
