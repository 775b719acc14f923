"""A name that selects nothing is named in the result, with the nearest one. No task fails for that reason alone."""

from tests.support.autoscalers import buffer
from tests.support.fleets import fleet
from tests.support.modules import task

PATCH = {"labels": {"a": "b"}}
SDK = {"target_version": "1.60.0"}


def test_a_misspelt_fleet(run, make_fleet):
    make_fleet(replicas=0)
    words = "has no fleet named arna. Did you mean arena?"
    for module, args in [
        ("gameserver_patch", {"fleet": "arna", **PATCH}),
        ("gameserver_patch", {"selector": "agones.dev/fleet=arna", **PATCH}),
        ("gameserver", {"fleet": "arna", "state": "absent"}),
        ("gameserver_info", {"fleet": "arna"}),
        ("fleet", {"name": "arna", "state": "absent"}),
        ("fleet_info", {"name": "arna"}),
        ("fleet_autoscaler", {"name": "scaler", "fleet": "arna", "policy": buffer()}),
        ("fleet_autoscaler_info", {"fleet": "arna"}),
        ("sdk_compatibility_info", {"fleet": "arna", **SDK}),
    ]:
        result = run(module, check=True, **args)
        assert (result["failed"], words in result["warnings"]) == (False, True), (module, result)
    for module, args in [
        ("allocation", {"fleet": "arna"}),
        ("allocation", {"selectors": [{"matchLabels": {"agones.dev/fleet": "arna"}}]}),
        ("fleet", {"name": "arna", "replicas": 3}),
    ]:
        result = run(module, **args)
        assert (result["failed"], words in result["msg"]) == (True, True), (module, result)


def test_a_misspelt_namespace(run, namespace, make_fleet):
    make_fleet(replicas=0)
    wrong = f"{namespace}x"
    words = f"There is no namespace named {wrong}. Did you mean {namespace}?"
    for module, args in [
        ("cluster_info", {}),
        ("gameserver_patch", {"fleet": "arena", **PATCH}),
        ("gameserver_patch", {"name": "solo", "state": "Shutdown"}),
        ("gameserver", {"name": "solo", "state": "absent"}),
        ("gameserver_info", {}),
        ("fleet", {"name": "arena", "state": "absent"}),
        ("fleet_autoscaler", {"name": "scaler", "state": "absent"}),
        ("allocation_policy", {"name": "east", "state": "absent"}),
        ("sdk_compatibility_info", SDK),
    ]:
        result = run(module, namespace=wrong, **args)
        assert (result["failed"], words in result["warnings"]) == (False, True), (module, result)
    for module, args in [
        ("allocation", {"fleet": "arena"}),
        ("allocation", {"fleet": "arena", "request_id": "final"}),
        ("gameserver_patch", {"name": "solo", **PATCH}),
        ("fleet", {"name": "arena", "replicas": 3}),
        ("fleet", {"definition": fleet()}),
    ]:
        result = run(module, namespace=wrong, **args)
        assert (result["failed"], f"Did you mean {namespace}?" in result["msg"]) == (True, True), (module, result)


def test_finding_nothing_is_quiet_where_the_names_are_right_and_needs_no_more_rights(run, make_fleet, agones_only):
    make_fleet(replicas=0)
    for module, args in [
        ("gameserver_patch", {"fleet": "arena", **PATCH}),
        ("gameserver_info", {}),
        ("fleet", {"name": "lobby", "state": "absent"}),
        ("fleet_info", {"name": "arena-canary"}),
    ]:
        for user in ({}, agones_only):
            result = run(module, **args, **user)
            assert (result["failed"], result["warnings"]) == (False, "[]"), (module, result)
    assert "Did you mean arena?" in run("gameserver_patch", fleet="arna", **PATCH, **agones_only)["warnings"]


def test_a_task_that_runs_inside_ansible_has_the_warning_in_its_result(play, make_fleet):
    make_fleet(replicas=0)
    result = play(patched=task("gameserver_patch", fleet="arna", **PATCH))["patched"]
    assert "Did you mean arena?" in str(result["warnings"])
