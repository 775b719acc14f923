"""An allocator that makes real writes, and one deliberate mistake on its second call."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    ALLOCATIONS_ANNOTATION,
    LAST_ALLOCATED_ANNOTATION,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import (
    READY,
    allocated_patch,
    ready_patch,
    shutdown_patch,
)
from tests.support.fleets import servers_of
from tests.support.servers import change

REFUSAL = 429, {"code": 8, "message": "no Ready server"}


class Allocator:
    """Each public method below `answer` is a behaviour. `culprit` names the server that the mistake was made with."""

    def __init__(self, api, namespace, behaviour):
        self.calls = 0
        self.culprit = None
        self.release = threading.Event()
        self._api = api
        self._namespace = namespace
        self._behaviour = getattr(self, behaviour)
        self._first = None
        self._lock = threading.Lock()

    def answer(self, request):
        with self._lock:
            self.calls += 1
            return (self._behaviour if self.calls == 2 else self.behave)(request)

    def behave(self, request):
        name = self._take(request)
        self._first = self._first or name
        return _reply(name) if name else REFUSAL

    def repeat_a_reply(self, _):
        self.culprit = self._first
        return _reply(self._first)

    def overwrite_a_match(self, request):
        self.culprit = self._allocate(self._first, request["metadata"])
        return _reply(self._first)

    def end_a_match(self, request):
        self.culprit = self._write(self._first, shutdown_patch)
        return self.behave(request)

    def take_two(self, request):
        self.culprit = self._take(request)
        return self.behave(request)

    def forget_a_server(self, _):
        self.culprit = name_of(self._ready()[0])
        return REFUSAL

    def skip_the_write(self, _):
        self.culprit = name_of(self._ready()[0])
        return _reply(self.culprit)

    def hold_the_reply(self, request):
        self.culprit = self._take(request)
        self.release.wait(60)
        return _reply(self.culprit)

    def count_twice(self, request):
        # The policy refuses a wrong count. So this feigns a match that Agones started, which the next write counts too.
        feigned = {"metadata": {"annotations": {LAST_ALLOCATED_ANNOTATION: "2026-01-01T00:00:00Z"}}}
        self._write(name_of(self._ready()[0]), lambda _: feigned)
        self.culprit = ""
        return self.behave(request)

    def count_never(self, request):
        self.culprit = ""
        request["metadata"]["annotations"][ALLOCATIONS_ANNOTATION] = "0"
        return self.behave(request)

    def recycle_a_match(self, request):
        self.culprit = self._write(self._first, ready_patch)
        return _reply(self._allocate(self._first, request["metadata"]))

    def overbook(self, _):
        self.culprit = self._first
        return _reply(self._first)

    def throttle(self, _):
        return 429, {"message": "slow down"}

    def _ready(self):
        ready = servers_of(self._api, self._namespace, "arena", READY)
        return [server for server in ready if name_of(server) != self.culprit]

    def _take(self, request):
        seats = {"counters": {key: {"count": 1} for key in request["counters"]}} if "counters" in request else {}
        return next((self._allocate(name_of(server), request["metadata"], **seats) for server in self._ready()), None)

    def _allocate(self, name, metadata, **status):
        effects = {"metadata": metadata, "status": status}
        return self._write(name, lambda server: merged(allocated_patch(server, time.time()), effects))

    def _write(self, name, patch_for):
        return name_of(change(self._api, self._namespace, name, patch_for))


def _reply(name):
    return 200, {"gameServerName": name}


@contextmanager
def serving(allocator):
    """Gives its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = allocator.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            allocator.release.set()
            server.shutdown()
