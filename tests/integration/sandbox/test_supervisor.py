import subprocess
import sys

# In a process of its own, since a supervisor takes signals and reaps every child.
_SIGNALLED_WHILE_REAPING = """
import os, signal, sys
from muster.sandbox.supervisor import _Supervisor

reap = os.waitpid

def reap_and_signal(pid, options):
    result = reap(pid, options)
    print("signalled")
    signal.raise_signal(signal.SIGTERM)
    return result

supervisor = _Supervisor(None, os.getppid(), {signal.SIGTERM}, None)
supervisor._take_charge(own_session=False)
os.waitpid = reap_and_signal
sys.exit(supervisor._run_command(["sh", "-c", "exit 9"], dict(os.environ)))
"""


def test_a_signal_as_the_command_ends_does_not_lose_its_exit_code():
    ended = subprocess.run(
        [sys.executable, "-c", _SIGNALLED_WHILE_REAPING], capture_output=True, text=True, timeout=60, check=False
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (9, "signalled\n", "")
