"""The modules' Kubernetes client, for tests. It raises the errors in `_rules/kube/api_errors.py`.

api.get(PODS, namespace, name)                  the object, or None
api.list(PODS, namespace, labels="", fields="")
api.create(PODS, namespace, body)
api.patch(PODS, namespace, name, merge_patch, subresource=None)
api.delete(PODS, namespace, name, propagation="Background")
api.request("GET", path)
"""

from contextlib import suppress

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    NotFoundError,
    NotInstalledError,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NAMESPACES,
    PODS,
)


class Api(Client):
    def __init__(self, kubeconfig, **options):
        super().__init__({"kubeconfig": str(kubeconfig)} | options)

    def create(self, resource, namespace, body, **options):
        kind = {"apiVersion": resource.api_version, "kind": resource.kind}
        return super().create(resource, namespace, kind | body, **options)

    def discard_namespace(self, name):
        """Delete a namespace and empty it now. Kubernetes would wait 5 s, while its servers kept their ports."""
        self.delete(NAMESPACES, None, name)
        for resource in (FLEETS, GAMESERVER_SETS, GAMESERVERS, PODS):
            with suppress(NotFoundError, NotInstalledError):
                self.request("DELETE", resource.path(name), {"gracePeriodSeconds": 0})
