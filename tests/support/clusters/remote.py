"""Other clusters, as a multi-cluster allocation meets them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATION_POLICIES


def add_policy(api, namespace, name, priority, /, **connection):
    spec = {
        "priority": priority,
        "weight": 1,
        "connectionInfo": {"clusterName": name, "namespace": namespace} | connection,
    }
    api.create(ALLOCATION_POLICIES, namespace, {"metadata": {"name": name, "labels": {"name": name}}, "spec": spec})


@contextmanager
def full_cluster(pki, find=grpc.StatusCode.NOT_FOUND, allocate=grpc.StatusCode.RESOURCE_EXHAUSTED):
    """Another cluster's allocator, which has no server. Yields its endpoint, and a list of the calls that it gets."""
    calls = []

    def refusing(service, method, code):
        def refuse(_request, context):
            calls.append(method)
            context.abort(code, "no server")

        return grpc.method_handlers_generic_handler(service, {method: grpc.unary_unary_rpc_method_handler(refuse)})

    handlers = [
        refusing("allocation.RequestService", "Find", find),
        refusing("allocation.AllocationService", "Allocate", allocate),
    ]
    identity = tuple((pki.folder / name).read_bytes() for name in ("server.key", "server.crt"))
    with ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool, handlers)
        port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([identity]))
        server.start()
        try:
            yield f"127.0.0.1:{port}", calls
        finally:
            server.stop(None).wait()
