"""An autoscaler that has changed, in a controller whose watch has not said so yet."""

import asyncio

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.sidecar_settings import Sidecar
from muster.controller.autoscaling.controller import AutoscalerController
from muster.controller.cluster import Cluster
from muster.controller.settings import Settings
from muster.kube import Cache, load_config
from muster.service.runtime import running
from tests.support.autoscalers import autoscaler, buffer
from tests.support.deciders import Unreliable
from tests.support.waiting import eventually_async

pytestmark = pytest.mark.exclusive


@pytest.mark.parametrize("change", ["removed", "edited"])
async def test_the_old_policy_does_not_resize_the_fleet(api, sandbox, namespace, make_fleet, faults, change):
    make_fleet(replicas=1)
    faults.stop("controller")
    before = api.get(FLEETS, namespace, "arena")["metadata"]["generation"]
    api.create(FLEET_AUTOSCALERS, namespace, autoscaler(buffer(5)))
    async with Unreliable(load_config(sandbox.kubeconfig_for("muster-controller"))) as client:
        cluster, autoscalers = Cluster(client, Settings(Sidecar("sidecar:1"), {})), Cache(client, FLEET_AUTOSCALERS)
        caches = [*cluster.caches, autoscalers]
        async with running(*(cache.run() for cache in caches)), asyncio.TaskGroup() as tasks:
            await asyncio.gather(*(cache.synced.wait() for cache in caches))
            if change == "removed":
                api.delete(FLEET_AUTOSCALERS, namespace, "scaler")
            else:
                api.patch(FLEET_AUTOSCALERS, namespace, "scaler", {"spec": {"policy": buffer(1)}})

            def has_acted():
                known = autoscalers.get((namespace, "scaler"))
                is_resized = cluster.fleets.get((namespace, "arena"))["spec"]["replicas"] != 1
                return known is None or dig(known, "status", "desiredReplicas") or is_resized

            async with running(AutoscalerController(cluster, autoscalers, tasks).queue.run()):
                await eventually_async(has_acted)
    assert api.get(FLEETS, namespace, "arena")["metadata"]["generation"] == before
