"""A real `muster sidecar` process on loopback, and a game's view of it."""

import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from muster.sandbox.ports import LOOPBACK, claim_port
from tests.support.waiting import eventually

SIDECAR = [sys.executable, "-m", "muster", "sidecar"]
# After 2 s a sidecar answers from memory. A test of what a call stores must not depend on the machine's speed.
_BE_PATIENT = "from muster.sidecar.stores import cluster; cluster.ANSWER_SECONDS = 15; import muster.__main__"
PATIENT_SIDECAR = [sys.executable, "-c", _BE_PATIENT, "sidecar"]
ALL_GATES = "--feature-gates=PlayerTracking=true"


class Sidecar:
    def __init__(self, flags, log, command=SIDECAR):
        self.grpc_port, self.http_port, self.health_port = claim_port(), claim_port(), claim_port()
        self.url = f"http://{LOOPBACK}:{self.http_port}"
        self.log = log
        ports = [f"--{name}-port={getattr(self, f'{name}_port')}" for name in ("grpc", "http", "health")]
        self._argv = [*command, f"--address={LOOPBACK}", f"--health-address={LOOPBACK}", *ports, *flags]

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._argv, stderr=log, env={"PATH": os.environ["PATH"]})

    def wait_until_serving(self):
        def serves():
            if self.process.poll() is not None:
                raise RuntimeError(f"the sidecar has exited: {self.log.read_text()}")
            try:
                return self.ok("GET", "/gameserver")
            except ConnectionError:
                return False

        eventually(serves, interval=0.03)

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def call(self, method, path, body=None, *, port=None, headers=None):
        """The status and the reply. A body of bytes goes as it is."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(HTTPConnection(LOOPBACK, port or self.http_port, timeout=20)) as connection:
            connection.request(method, path, data, headers or {})
            reply = connection.getresponse()
            text = reply.read().decode()
        return reply.status, json.loads(text) if reply.headers.get_content_type() == "application/json" else text

    def ok(self, method, path, body=None):
        status, reply = self.call(method, path, body)
        assert status == 200, reply
        return reply

    def label(self, key, value):
        return self.ok("PUT", "/metadata/label", {"key": key, "value": value})

    def state(self):
        return self.ok("GET", "/gameserver")["status"]["state"]


@contextmanager
def running_sidecar(folder, *flags, wait=True, command=SIDECAR):
    sidecar = Sidecar(flags, folder / "sidecar.log", command)
    sidecar.start()
    try:
        if wait:
            sidecar.wait_until_serving()
        yield sidecar
    finally:
        sidecar.process.kill()
        sidecar.process.wait()
        print(sidecar.log.read_text())
