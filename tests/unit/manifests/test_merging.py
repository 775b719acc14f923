import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.equivalence import equivalent
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.merging import applied, with_record
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.updates import fleet_update, server_update
from tests.support.autoscalers import autoscaler, buffer, policy
from tests.support.fleets import fleet, gameserver


def stored_from(manifest, others=None):
    content = with_record(*applied(None, manifest))
    return merged(merged(manifest, content), others or {})


def in_template(**fields):
    return {"spec": {"template": {"spec": fields}}}


def template_after(stored, manifest, **options):
    return applied(stored, manifest, **options)[0]["spec"]["template"]["spec"]


@pytest.mark.parametrize("has_record", [True, False])
def test_known_fields_are_removed_and_newer_ones_survive(has_record):
    ports = [{"name": "a", "containerPort": 1, "protocol": "TCP"}, {"name": "b", "containerPort": 2}]
    first = fleet(ports=ports, health={"periodSeconds": 9}, counters={"rooms": {"count": 1}})
    newer = in_template(
        future=1,
        health={"future": 2},
        ports=[ports[0] | {"future": 3}, ports[1]],
        counters={"rooms": {"capacity": 1000}},
    )
    stored = stored_from(first, newer) if has_record else merged(first, newer)
    after = template_after(stored, fleet(ports=[{"name": "c"}, {"name": "a", "containerPort": 1}]))
    assert after["ports"] == [{"name": "c"}, {"name": "a", "containerPort": 1, "future": 3}]
    assert (after["future"], after["health"], after.get("counters")) == (1, {"future": 2}, None)


@pytest.mark.parametrize("has_record", [True, False])
def test_newer_fields_survive_inside_a_counter_and_a_list(has_record):
    first = fleet(counters={"rooms": {"count": 1, "capacity": 5}}, lists={"players": {"values": ["a"], "capacity": 5}})
    newer = in_template(counters={"rooms": {"future": 1}}, lists={"players": {"future": 2}})
    stored = stored_from(first, newer) if has_record else merged(first, newer)
    after = template_after(stored, fleet(counters={"rooms": {"capacity": 6}}, lists={"players": {"capacity": 6}}))
    assert after["counters"] == {"rooms": {"capacity": 6, "future": 1}}
    assert after["lists"] == {"players": {"capacity": 6, "future": 2}}


@pytest.mark.parametrize("has_record", [True, False])
def test_newer_fields_survive_inside_a_policy_and_go_with_their_block(has_record):
    def chain(size, timed, endpoint):
        return autoscaler(policy("Chain", [size, policy("Schedule", policy=timed), policy("Webhook", endpoint)]))

    service, rate = {"name": "sizer", "namespace": "games"}, policy("Rate", maxReplicas=9)
    first = chain(buffer(minReplicas=0), buffer(), {"service": service})
    newer = chain(buffer(minReplicas=0, future=1), buffer(future=2), {"service": service | {"future": 3}, "future": 4})
    stored = stored_from(first, newer) if has_record else newer
    after, _ = applied(stored, chain(buffer(3), rate, {"url": "https://example.com"}))
    assert after["spec"] == chain(buffer(3, future=1), rate, {"url": "https://example.com", "future": 4})["spec"]


def test_null_removes_a_field_of_another_writer():
    assert "future" not in template_after(stored_from(fleet(), in_template(future=1)), fleet(future=None))


def test_options_alone_leave_the_rest_and_keep_its_record():
    first = merged(fleet(scheduling="Distributed", health={"periodSeconds": 9}), {"metadata": {"labels": {"a": "1"}}})
    content, record = applied(
        stored_from(first), {"metadata": {"labels": {"b": "2"}}, "spec": {"replicas": 5}}, partial=True
    )
    assert content == {"metadata": {"labels": {"a": "1", "b": "2"}}, "spec": first["spec"] | {"replicas": 5}}
    bare = {"spec": {"template": fleet()["spec"]["template"]}}
    later, _ = applied(merged(first, with_record(content, record)), bare)
    assert later == {"metadata": {"labels": {"b": "2"}}, "spec": bare["spec"] | {"replicas": 5}}


@pytest.mark.parametrize("record", ["", "[]", '{"version": 1, "fields": {"spec": 1}}', '{"version": 2}'])
def test_an_unreadable_record_counts_as_none(record):
    stored = merged(fleet(health={"disabled": True}), {"metadata": {"annotations": {"muster/applied-fields": record}}})
    assert "health" not in template_after(stored, fleet())


def test_the_record_holds_no_values():
    assert "arena:1" not in applied(None, fleet())[1]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"metadata": {"creationTimestamp": None}, "health": {}, "args": []}, {}, True),
        ({"health": {"disabled": False}, "env": [{"name": "A", "value": ""}]}, {"env": [{"name": "A"}]}, True),
        ({"limits": {"cpu": 0.5, "memory": "1Gi"}}, {"limits": {"cpu": "500m", "memory": "1024Mi"}}, True),
        ({"limits": {"memory": "1G"}}, {"limits": {"memory": "1Gi"}}, False),
        ({"limits": {"cpu": 0}}, {}, False),
        ({"runAsUser": 0}, {}, False),
        ({"automountServiceAccountToken": False}, {}, False),
        ({"labels": {"version": ""}}, {}, False),
        ({"labelSelector": {}}, {}, False),
        ({"counters": {"rooms": {}}}, {}, False),
        ({"args": ["a", "b"]}, {"args": ["b", "a"]}, False),
        ({"replicas": True}, {"replicas": 1}, False),
    ],
)
def test_equivalence(one, other, same):
    assert equivalent(one, other) == equivalent(other, one) == same


def test_a_respelt_template_is_not_written():
    stored = fleet(health={})
    assert fleet_update(stored, fleet(replicas=9))["spec"] == stored["spec"] | {"replicas": 9}


def test_a_removed_strategy_gets_the_defaults_that_upstream_gives_only_at_creation():
    stored = merged(fleet(scheduling="Distributed"), {"spec": {"strategy": {"type": "Recreate"}}})
    spec = fleet_update(stored, fleet())["spec"]
    assert (spec["scheduling"], spec["strategy"]["rollingUpdate"]["maxSurge"]) == ("Packed", "25%")


def test_a_servers_spec_may_differ_only_by_what_the_control_plane_filled_in():
    asked = gameserver(ports=[{"name": "game", "containerPort": 1, "protocol": "TCPUDP"}])
    port = {"containerPort": 1, "hostPort": 7001, "portPolicy": "Dynamic", "container": "game"}
    halves = [port | {"name": f"game-{half.lower()}", "protocol": half} for half in ("TCP", "UDP")]
    stored = gameserver(ports=halves, scheduling="Packed")
    assert server_update(stored, asked)["spec"] == stored["spec"]
    with pytest.raises(InvalidError, match=r"^spec.template.spec.containers\[0\].image: differs"):
        server_update(stored, gameserver(ports=asked["spec"]["ports"], image="arena:2"))
