import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.readiness import assess, fleet_blockers
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.blockers import server_blockers


def owned(name, owner, **rest):
    return {"metadata": {"name": name, "uid": name, "ownerReferences": [{"uid": owner, "controller": True}]}, **rest}


def fleet_of(replicas, **status):
    return {"metadata": {"uid": "fleet"}, "spec": {"replicas": replicas, "template": {"build": 2}}, "status": status}


SETS = [
    owned("old", "fleet", spec={"template": {"build": 1}}),
    owned("new", "fleet", spec={"template": {"build": 2, "metadata": {}}}),
    owned("foreign", "earlier-fleet", spec={"template": {"build": 2}}),
]


def servers(text):
    pairs = (word.split(":") for word in text.split())
    return [owned(f"s{n}", owner, status={"state": state}) for n, (owner, state) in enumerate(pairs)]


@pytest.mark.parametrize(
    ("replicas", "members", "reached"),
    [
        (0, "", True),
        (2, "new:Ready new:Ready new:Shutdown", True),
        (3, "new:Ready old:Allocated old:Reserved", True),
        (1, "new:Allocated old:Allocated", True),
        (2, "old:Ready old:Ready", False),
        (1, "new:Ready old:Ready", False),
        (1, "new:Ready new:Ready", False),
        (2, "new:Ready new:RequestReady", False),
        (1, "foreign:Ready", False),
    ],
)
def test_readiness(replicas, members, reached):
    assert assess(fleet_of(replicas), SETS, servers(members)).reached == reached


def test_blockers_lead_with_the_condition_and_group_servers_by_cause():
    fleet = fleet_of(3, conditions=[{"type": "ReplicaFailure", "status": "True", "reason": "Quota", "message": "full"}])
    waiting = {"containerStatuses": [{"name": "game", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}
    pods = [{"metadata": {"name": name}, "status": waiting} for name in ("s1", "s2")]
    events = [{"involvedObject": {"name": "s0"}, "message": 'pods "s0" is forbidden'}]
    found = assess(fleet, SETS, servers("new:Error new:Scheduled new:Scheduled old:Ready"))
    assert fleet_blockers(fleet, found, pods, events) == [
        "Quota: full",
        "2 Scheduled (such as s1): container game: ImagePullBackOff",
        '1 Error (such as s0): pods "<name>" is forbidden',
        "1 idle servers still run an earlier template",
    ]


def test_pods_that_may_not_be_read_are_not_called_missing():
    assert "cannot list Pods" in server_blockers(servers("new:Starting"), None, [])[0]
    assert "has no Pod" in server_blockers(servers("new:Starting"), [], [])[0]


def test_a_lost_pod_is_told_from_a_crash_without_musters_annotation():
    (server,) = servers("new:Unhealthy")
    events = [{"involvedObject": {"name": server["metadata"]["name"]}, "message": "its Pod has a problem"}]
    assert server_blockers([server], [], events)[0].endswith("its Pod is gone")
    assert server_blockers([server], None, events)[0].endswith("its Pod has a problem")
