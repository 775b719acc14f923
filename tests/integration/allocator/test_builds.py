"""Requests that prefer the newest build, or insist on it."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from tests.support.fleets import fleet, wait_ready
from tests.support.modules import run_module
from tests.support.servers import condition, sdk_allocate
from tests.support.waiting import eventually


@pytest.mark.parametrize("via", ["api", "direct"])
def test_joins_leave_an_old_shared_server_alone(sandbox, api, namespace, make_fleet, via):
    def join(newest_build, states=("Allocated", "Ready")):
        options = {"selectors": [{"game_server_state": state} for state in states], "newest_build": newest_build}
        result = run_module("allocation", options | {"namespace": namespace, "via": via}, sandbox.kubeconfig)
        return result["outcome"] if result["failed"] else result["gameserver"]["name"]

    old = name_of(make_fleet(replicas=1)[0])
    sdk_allocate(api, namespace, old)
    assert join("Require") == old
    api.patch(FLEETS, namespace, "arena", {"spec": fleet(replicas=2, image="example.com/arena:2")["spec"]})
    eventually(lambda: condition(api, namespace, "Progressing", "False"))
    new = name_of(wait_ready(api, namespace, "arena", 1)[0])

    assert [join(wish, ["Allocated"]) for wish in ("Ignore", "Prefer", "Require")] == [old, old, "UnAllocated"]
    assert [join(wish) for wish in ("Ignore", "Prefer", "Require")] == [old, new, new]
