"""A namespace whose administrator limits its resources."""

from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import resource_for

QUOTAS = resource_for("v1", "ResourceQuota")
LIMIT_RANGES = resource_for("v1", "LimitRange")


def limit_resources(api, namespace):
    """A quota on CPU and memory, and a LimitRange that supplies the CPU limit."""
    limits = {"type": "Container", "default": {"cpu": "500m"}, "max": {"cpu": "1", "memory": "2Gi"}}
    api.create(LIMIT_RANGES, namespace, {"metadata": {"name": "limits"}, "spec": {"limits": [limits]}})
    hard = {"requests.cpu": "4", "limits.cpu": "8", "requests.memory": "10Gi", "limits.memory": "10Gi"}
    api.create(QUOTAS, namespace, {"metadata": {"name": "limits"}, "spec": {"hard": hard}})
    # Admission reads the status, which only the quota controller would write.
    status = {"hard": hard, "used": dict.fromkeys(hard, "0")}
    api.patch(QUOTAS, namespace, "limits", {"status": status}, subresource="status")
