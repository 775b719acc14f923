"""The objects on the way from the API server to an allocator in a Pod, cut down to what a trial reads."""

LABELS = {"app.kubernetes.io/name": "muster-allocator"}


def allocator_objects(port=8444, **pod):
    def obj(kind, name, **spec):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "system"}, "spec": spec}

    container = {
        "args": ["allocator", "--address=::", "--health-port=8080", f"--api-port={port}"],
        "ports": [{"name": "http", "containerPort": 8080}, {"name": "api", "containerPort": port}],
        "volumeMounts": [{"name": "tmp"}, {"name": "tls"}],
    }
    volumes = [{"name": "tmp", "emptyDir": {}}, {"name": "tls", "secret": {}}]
    spec = {"containers": [container], "volumes": volumes, "serviceAccountName": "a", "priorityClassName": "b"} | pod
    return [
        obj("Deployment", "muster-allocator", template={"metadata": {"labels": LABELS}, "spec": spec}),
        obj("Service", "api", selector=LABELS, ports=[{"port": 443, "targetPort": "api"}]),
        obj("APIService", "v1", service={"name": "api", "port": 443}),
        obj("NetworkPolicy", "allocator", podSelector={"matchLabels": LABELS}, ingress=[{}]),
        obj("NetworkPolicy", "other", podSelector={"matchLabels": {"other": "pods"}}),
    ]
