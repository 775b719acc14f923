"""Autoscaler manifests, and a loopback server that plays their webhook or hosts their Wasm module."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._install.x509 import authority, issue
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.webhook_format import scale_request
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEET_AUTOSCALERS

WASM = Path(__file__).with_name("scaler.wat").read_bytes()
# A Fleet, and the request that a webhook or a Wasm module gets about it.
FLEET = {
    "metadata": {"namespace": "games", "name": "arena", "labels": {"tier": "eu"}},
    "status": {"replicas": 5, "allocatedReplicas": 3, "totalAllocations": 41, "allocations": 41, "ledger": {}},
}
REQUEST = json.dumps(scale_request(FLEET, "u"), separators=(",", ":")).encode()


def policy(kind, settings=None, **fields):
    return {"type": kind, kind.lower(): fields if settings is None else settings}


def buffer(size=2, most=30, **fields):
    return policy("Buffer", bufferSize=size, maxReplicas=most, **fields)


def autoscaler(chosen, name="scaler", *, fleet="arena", seconds=3600, **spec):
    """The default interval is an hour, so any scaling that a test sees was a reaction to a change."""
    return {
        "apiVersion": FLEET_AUTOSCALERS.api_version,
        "kind": FLEET_AUTOSCALERS.kind,
        "metadata": {"name": name},
        "spec": {"fleetName": fleet, "policy": chosen, "sync": {"fixedInterval": {"seconds": seconds}}} | spec,
    }


def wants(replicas):
    return json.dumps({"response": {"scale": True, "replicas": replicas}}).encode()


class Endpoint:
    """Answers every request with `status`, `headers` and `body`, while `open` is set."""

    def __init__(self, body):
        self.status, self.headers, self.body = 200, {}, body
        self.requests = []
        self.open = threading.Event()
        self.open.set()
        self.settings = {}


def bundle_of(identity):
    return base64.b64encode(identity.pem).decode()


@contextmanager
def endpoint(body, *, tls_folder=None, certified="127.0.0.1"):
    served = Endpoint(body)

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            content = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            served.requests.append((self.command, self.headers.get("Content-Type"), content and json.loads(content)))
            served.open.wait(60)
            reply = served.body
            with suppress(OSError):
                self.send_response(served.status)
                for name, value in (served.headers | {"Content-Length": len(reply)}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(reply)

        do_GET = do_POST = serve

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        served.settings["url"] = f"http{'s' if tls_folder else ''}://127.0.0.1:{server.server_port}/scale"
        if tls_folder:
            issuer = authority("webhooks")
            issue(issuer, "webhook", (certified,)).save(tls_folder / "webhook")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls_folder / "webhook.crt", tls_folder / "webhook.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
            served.settings["caBundle"] = bundle_of(issuer)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield served
        finally:
            served.open.set()
            server.shutdown()
