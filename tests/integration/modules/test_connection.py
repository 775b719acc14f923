import json
import os
import sys

import pytest

from ansible_collections.muster.agones.plugins.module_utils._kube import client
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, Resource
from tests.support.clusters.relay import HANG_UP, relay
from tests.support.fleets import fleet
from tests.support.modules import run_module

ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
REMOVALS = [
    ("fleet", {"name": "arena", "state": "absent"}),
    ("gameserver", {"name": "solo", "state": "absent"}),
    ("gameserver", {"selector": "map=harbour", "state": "absent"}),
]


def without_crds(call):
    call.path = call.path.replace("/agones.dev/", "/missing.agones.dev/")
    return call.forward()


@pytest.mark.parametrize(("module", "args"), REMOVALS)
def test_absent_without_the_crd_is_unchanged(run, module, args):
    result = run(module, intercept=without_crds, **args)
    assert (result["changed"], result["failed"]) == (False, False)


@pytest.mark.parametrize(("module", "args"), [("fleet_info", {}), ("fleet", {"definition": fleet()})])
def test_other_tasks_without_the_crd_say_what_to_install(run, module, args):
    assert "CRD is not installed. Install Muster" in run(module, intercept=without_crds, **args)["msg"]


def test_a_404_from_something_else_is_not_taken_for_a_missing_crd(run):
    result = run("fleet", name="arena", state="absent", intercept=lambda _: (404, b"404 page not found"))
    assert "is not a Kubernetes API server" in result["msg"]


def test_overload_is_retried_and_then_reported(run):
    trouble = [(429, b"slow down"), (503, b""), HANG_UP]
    assert run("fleet_info", intercept=lambda call: trouble.pop() if trouble else call.forward())["fleets"] == []
    result = run("fleet_info", request_retries=1, intercept=lambda _: (429, b"slow down"))
    assert "answered 429: slow down" in result["msg"]
    assert "fleets" not in result


def test_a_creation_without_a_name_is_never_sent_twice(sandbox, api, namespace):
    def lose_every_reply(call):
        call.forward()

    body = fleet(replicas=0) | {"metadata": {"generateName": "arena-"}}
    with relay(sandbox.kubeconfig, lose_every_reply) as options, pytest.raises(client.UnavailableError) as caught:
        client.Client(options).create(FLEETS, namespace, body)
    assert caught.value.maybe_written
    assert len(api.list(FLEETS, namespace)) == 1


def test_requests_go_through_the_proxy(sandbox, namespace):
    def proxy(call):
        # Only a request to a proxy has the whole URL as its target.
        assert call.path.startswith(options["host"])
        call.path = call.path.removeprefix(options["host"])
        return call.forward()

    with relay(sandbox.kubeconfig, proxy) as options:
        args = options | {"proxy": options["host"], "namespace": namespace}
        assert run_module("fleet_info", args)["fleets"] == []


def test_lists_are_read_in_pages(api, namespace, monkeypatch):
    monkeypatch.setattr(client, "_PAGE_SIZE", 2)
    for name in "abc":
        api.create(FLEETS, namespace, fleet(name, 0))
    assert [list(map(name_of, page)) for page in api.pages(FLEETS, namespace)] == [["a", "b"], ["c"]]


def test_refused_credentials_are_explained(sandbox, run):
    anonymous = {"host": sandbox.server, "api_key": "expired-token"}
    assert "Check ca_cert" in run("fleet_info", **anonymous)["msg"]
    assert "did not accept the credentials (401)" in run("fleet_info", validate_certs=False, **anonymous)["msg"]
    assert 'cannot list resource "fleets"' in run("fleet_info", impersonate_user="nobody")["msg"]


def test_an_exec_plugin_logs_in_and_the_context_gives_the_namespace(sandbox, api, namespace, tmp_path):
    api.create(ACCOUNTS, namespace, {"metadata": {"name": "robot"}})
    config = json.loads(sandbox.kubeconfig_for("robot", namespace).read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": config["users"][0]["user"]}

    def fleet_info_with(program):
        config["users"][0]["user"] = {
            "exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", program]}
        }
        (tmp_path / "config").write_text(json.dumps(config) + "\n---\n", encoding="utf-16")
        (tmp_path / "empty").touch()
        files = f"{os.devnull}.missing:{tmp_path}/empty:{tmp_path}/config"
        return run_module("fleet_info", {}, env={"K8S_AUTH_KUBECONFIG": files})

    message = fleet_info_with(f"print({json.dumps(credential)!r})")["msg"]
    assert f'"system:serviceaccount:{namespace}:robot" cannot list' in message
    assert f'in the namespace "{namespace}"' in message
    assert "log in first" in fleet_info_with("raise SystemExit('log in first')")["msg"]


def test_an_inline_kubeconfig_works_and_its_secrets_are_not_returned(sandbox, api, namespace):
    api.create(FLEETS, namespace, fleet(replicas=0))
    config = json.loads(sandbox.kubeconfig.read_text())
    user = config["users"][0]["user"]
    secret = user.get("token") or user["client-key-data"]
    for extra in ({}, {"no_such_option": 1}):
        result = run_module("fleet_info", {"kubeconfig": config, "namespace": namespace} | extra)
        assert result["failed"] == bool(extra)
        assert secret not in json.dumps(result)


def test_info_filters(run, make_fleet, start_match, namespace):
    busy, idle = make_fleet(labels={"map": "harbour"})
    start_match(busy)

    def found(**filters):
        return run("gameserver_info", query="[].metadata.name", **filters)["result"]

    assert found(selector="map=harbour,!mode", states=["Ready"]) == [name_of(idle)]
    assert found(name=name_of(busy), node=busy["status"]["nodeName"], all_namespaces=True, namespace="x") == [
        name_of(busy)
    ]
    assert found(fleet="other") == found(node="other") == []
