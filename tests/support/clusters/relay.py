"""A loopback relay to the real API server, which lets a test step in at one exact request."""

import secrets
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ansible_collections.muster.agones.plugins.module_utils._kube.connect import resolve
from ansible_collections.muster.agones.plugins.module_utils._kube.transport import open_pool
from tests.support.waiting import eventually

HANG_UP = None


@dataclass
class Call:
    method: str
    path: str
    body: bytes
    forward: object
    """Sends the call on, with its path as it is now, and returns (status, body)."""

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun=All" not in self.path


@contextmanager
def relay(kubeconfig, intercept):
    """Yields connection options. `intercept(call)` returns (status, body), or HANG_UP to give no reply."""
    connection = resolve({"kubeconfig": str(kubeconfig)})
    pool = open_pool(connection, {})
    token = secrets.token_hex(16)
    failures = []

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            assert self.headers["Authorization"] == f"Bearer {token}"
            body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            headers = {name: self.headers[name] for name in ("Accept", "Content-Type")}
            if login := connection.authorization():
                headers["Authorization"] = login

            def forward():
                reply = pool.request(call.method, connection.host + call.path, body=body or None, headers=headers)
                return reply.status, reply.data

            call = Call(self.command, self.path, body, forward)
            try:
                answer = intercept(call)
            except Exception as error:
                failures.append(error)
                raise
            if answer is not HANG_UP:
                self.send_response(answer[0])
                self.send_header("Content-Length", str(len(answer[1])))
                self.end_headers()
                self.wfile.write(answer[1])

        do_GET = do_POST = do_PATCH = do_DELETE = serve

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {"host": f"http://127.0.0.1:{server.server_port}", "api_key": token}
        finally:
            server.shutdown()
    # The caller sees only a lost reply, and may well get over it.
    if failures:
        raise failures[0]


def at_write(resource, action, *, number=1):
    """An `intercept` that hands the nth real write of `resource` to `action`, and forwards all else."""
    seen = []

    def intercept(call):
        if call.is_write and f"/{resource.plural}" in call.path:
            seen.append(call)
            if len(seen) == number:
                return action(call)
        return call.forward()

    return intercept


def lose_reply(call):
    call.forward()
    return HANG_UP


def answer_once(resource, probe):
    """An `intercept` that holds the reply to the first stored write of `resource` until `probe` is true.

    A short wait then does not race the controller.
    """
    held = []

    def intercept(call):
        status, body = call.forward()
        if call.is_write and f"/{resource.plural}" in call.path and status < 300 and not held:
            held.append(call)
            eventually(probe)
        return status, body

    return intercept
