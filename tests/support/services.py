"""Further replicas of a service, beside those that the sandbox installed."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import urllib3

from ansible_collections.muster.agones.plugins.module_utils._host.services import answers
from muster.sandbox.ports import claim_port
from tests.support.metrics import Scrape
from tests.support.waiting import eventually

free_port = claim_port


@dataclass
class Service:
    process: subprocess.Popen
    health_port: int
    log_file: Path

    def log(self):
        return self.log_file.read_text()

    def metrics(self):
        return Scrape(urllib3.request("GET", f"http://127.0.0.1:{self.health_port}/metrics").data.decode())

    def is_ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the service exited: {self.log()}")
        return answers("127.0.0.1", self.health_port)


@contextmanager
def service(sandbox, command, *flags, kubeconfig=None, wait=True):
    """Runs `muster COMMAND` under its own service account. A traceback in its log fails the test."""
    port = free_port()
    kubeconfig = kubeconfig or sandbox.kubeconfig_for(f"muster-{command}")
    argv = [sys.executable, "-m", "muster", command, f"--kubeconfig={kubeconfig}", f"--health-port={port}", *flags]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(argv, stderr=log) as process:
        running = Service(process, port, Path(log.name))
        try:
            if wait:
                eventually(running.is_ready, 60)
            yield running
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()
        assert "Traceback" not in running.log(), running.log()
