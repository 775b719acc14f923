"""Namespaces as a strict platform keeps them: a quota, a LimitRange, `restricted`, and user ids that it assigns."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NAMESPACES
from tests.support.allocators import Pki

ASSIGNED_ID = 1_000_650_000

_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
_RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
_QUOTA = {"hard": {"requests.cpu": "4", "limits.cpu": "32", "requests.memory": "8Gi", "limits.memory": "16Gi"}}
# The maximum is also the default, which gives the control plane the CPU limit that the quota asks for.
_LIMITS = {"limits": [{"type": "Container", "min": {"cpu": "10m"}, "max": {"cpu": "1", "memory": "2Gi"}}]}


def _assign_ids(pod):
    """As OpenShift does: a Pod that names no ids gets the namespace's, and one that names others is refused."""
    containers = [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]
    contexts = [each.get("securityContext", {}) for each in (pod["spec"], *containers)]
    if named := {each[key] for each in contexts for key in ("runAsUser", "fsGroup") if key in each} - {ASSIGNED_ID}:
        return {"allowed": False, "status": {"message": f"the ids {sorted(named)} are outside the namespace's range"}}
    assigned = contexts[0] | {"runAsUser": ASSIGNED_ID, "fsGroup": ASSIGNED_ID}
    patch = json.dumps([{"op": "add", "path": "/spec/securityContext", "value": assigned}])
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}


class _Assigner(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        body = json.dumps(review | {"response": {"uid": request["uid"]} | _assign_ids(request["object"])}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def hardened(api, namespaces, folder):
    """The namespaces stay hardened after the block, but their Pods then get no ids."""
    for name in namespaces:
        api.patch(NAMESPACES, None, name, {"metadata": {"labels": _RESTRICTED}})
        for plural, spec in (("resourcequotas", _QUOTA), ("limitranges", _LIMITS)):
            api.request("POST", f"/api/v1/namespaces/{name}/{plural}", {"metadata": {"name": "limits"}, "spec": spec})
    Pki(folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Assigner) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        issuer = base64.b64encode((folder / "ca.crt").read_bytes()).decode()
        webhook = {
            "name": "ids.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": issuer},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": _RESTRICTED},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        api.request("POST", _WEBHOOKS, {"metadata": {"name": "ids"}, "webhooks": [webhook]})
        try:
            yield
        finally:
            api.request("DELETE", f"{_WEBHOOKS}/ids")
            server.shutdown()
