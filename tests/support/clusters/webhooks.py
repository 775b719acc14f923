"""An admission webhook on loopback that takes connections and never answers, as a broken one does."""

import socket
import threading
from contextlib import contextmanager, suppress

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import Resource

_CONFIGURATIONS = Resource(
    "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"
)


class HangingWebhook:
    def __init__(self):
        self.calls = []
        """The connections that the API server has opened. It closes each when it gives that call up."""

    def is_in_force(self, dry_run_write):
        with suppress(ApiError):
            dry_run_write()
        return bool(self.calls)

    def some_call_was_given_up(self):
        return any(map(_is_closed, list(self.calls)))


@contextmanager
def hanging_webhook(api, namespace, resource, operation, seconds=30):
    """It may take the API server a moment to start calling it: wait for `calls`."""
    hook = HangingWebhook()
    group, _, version = resource.api_version.rpartition("/")
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:

        def accept():
            with suppress(OSError):
                while True:
                    hook.calls.append(listener.accept()[0])

        threading.Thread(target=accept, daemon=True).start()
        rule = {
            "apiGroups": [group],
            "apiVersions": [version],
            "resources": [resource.plural],
            "operations": [operation],
        }
        webhook = {
            "name": "hangs.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{listener.getsockname()[1]}"},
            "rules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "timeoutSeconds": seconds,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        api.create(_CONFIGURATIONS, None, {"metadata": {"name": namespace}, "webhooks": [webhook]})
        try:
            yield hook
        finally:
            api.delete(_CONFIGURATIONS, None, namespace)
            listener.shutdown(socket.SHUT_RDWR)
            for call in hook.calls:
                call.close()


def _is_closed(call):
    try:
        while call.recv(65536, socket.MSG_DONTWAIT):
            pass
    except BlockingIOError:
        return False
    except OSError:
        pass
    return True
