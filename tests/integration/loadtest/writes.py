"""Writes to a server that are not the load test's."""

import time

from ansible_collections.muster.agones.plugins.module_utils._kube.client import retry_conflicts
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import allocated_patch


def write(api, namespace, server, patch_for):
    place = GAMESERVERS, namespace, name_of(server)
    retry_conflicts(lambda: api.patch(*place, patch_for(api.get(*place))))


def allocate_directly(api, namespace, server):
    write(api, namespace, server, lambda current: allocated_patch(current, time.time()))
