"""As in a container, each service is the first process of a PID namespace, so it gets only signals that it handles."""

import os
import subprocess
import sys

import psutil
import pytest

from muster.cli import SERVICES

# Holds the service at its first import of anything but the command itself and the standard library.
SLOW_IMPORT = """
import sys, time

def hold(event, arguments):
    if event == "import" and "muster.cli" in sys.modules and arguments[0].split(".")[0] not in sys.stdlib_module_names:
        print("importing", flush=True)
        time.sleep(600)

sys.addaudithook(hold)
from muster.cli import main
main()
"""


@pytest.mark.parametrize("command", [*SERVICES, "--grpc-port=9357"])
def test_sigterm_ends_a_service_that_is_still_importing(command):
    argv = ["unshare", "--user", "--map-root-user", "--pid", "--kill-child", sys.executable, "-c", SLOW_IMPORT, command]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, env={"PATH": os.environ["PATH"]}) as namespace:
        try:
            assert namespace.stdout.readline() == "importing\n"
            (first,) = psutil.Process(namespace.pid).children()
            first.terminate()
            assert namespace.wait(20) == 0
        finally:
            namespace.kill()
