import json
import socket
from pathlib import Path

import pytest

from ansible_collections.muster.agones.plugins.module_utils._connection import service_account
from ansible_collections.muster.agones.plugins.module_utils._connection.settings import Connection
from ansible_collections.muster.agones.plugins.module_utils._kube.connect import resolve
from ansible_collections.muster.agones.plugins.module_utils._kube.transport import proxy_for
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._tasks.selection import label_selector
from tests.support.modules import run_module

CLUSTER = {"cluster_name": "east", "namespace": "default"}


@pytest.mark.parametrize(
    ("given", "query"),
    [
        ("a=1, b in (x, y),!c,d, e != 2", "a in (1),b in (x,y),!c,d,e notin (2)"),
        (["a==1", "b notin (x)"], "a in (1),b notin (x)"),
        ({"round": 3}, "round=3"),
        ({"matchLabels": {"a": "1"}, "matchExpressions": [{"key": "b", "operator": "Exists"}]}, "a=1,b"),
    ],
)
def test_selector_forms(given, query):
    assert str(label_selector({"selector": given})) == query


@pytest.mark.parametrize(
    "given",
    [
        *("", " ", ",", [], [""], {}, {"matchLabels": {}}, {"matchLabels": None}, "a!=", "a=1,", "a in (", True),
        *({"a": "1,b"}, {"a": None}, {"a": 1.1}, "a=1&watch=true", {"matchLabels": {"a": "1"}, "b": "2"}),
    ],
)
def test_a_selector_is_never_widened(given):
    with pytest.raises(InvalidError, match=r"^selector"):
        label_selector({"selector": given})


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield {"host": f"http://127.0.0.1:{reserved.getsockname()[1]}", "api_key": "unused", "request_retries": 0}


@pytest.mark.parametrize(
    ("module", "args"),
    [
        ("fleet_info", {}),
        ("gameserver_info", {}),
        ("fleet", {"name": "arena", "state": "absent"}),
        ("gameserver", {"selector": "a=1", "state": "absent"}),
        ("allocation", {"fleet": "arena"}),
        ("allocation", {"fleet": "arena", "via": "api"}),
        ("gameserver_patch", {"fleet": "arena", "state": "Shutdown"}),
        ("sdk_compatibility_info", {"target_version": "1.60"}),
    ],
)
def test_an_unreachable_api_server_fails_the_task(closed_port, module, args):
    result = run_module(module, args | closed_port)
    assert (result["failed"], result["changed"]) == (True, False)
    assert result["msg"].startswith("Cannot reach the API server")
    assert not {"count", "outcome"} & set(result)


@pytest.mark.parametrize(
    ("module", "args", "start"),
    [
        ("fleet", {"name": "Arena"}, "name: 'Arena' is not a name"),
        ("fleet", {"name": "arena", "replicas": -1}, "replicas: must be from 0"),
        ("fleet", {"name": "arena", "namespace": ""}, "namespace: "),
        ("fleet_info", {"query": "[?"}, "query: is not JMESPath"),
        ("gameserver", {"state": "absent"}, "one of the following is required"),
        ("gameserver", {"state": "absent", "fleet": ""}, "fleet: '' is not a name"),
        ("gameserver", {"state": "absent", "selector": ""}, "selector: is empty"),
        ("gameserver", {"selector": "a=1"}, "selector: works only with state=absent"),
        ("allocation", {"selectors": []}, "selectors: is empty"),
        ("allocation", {"fleet": "arena", "request_id": ""}, "request_id: is empty"),
        ("allocation", {"fleet": "arena", "count": 0}, "count: must be from 1 to 1000"),
        ("allocation", {"fleet": "arena", "counters": {"rooms": {"by": 1}}}, "counters[rooms].by: unknown field"),
        ("allocation", {"fleet": "arena", "multi_cluster": {"enabled": True}}, "multi_cluster: needs via=api"),
        ("allocation", {"fleet": "a", "via": "api", "multi_cluster": {"policy_selector": ""}}, "multi_cluster.policy_"),
        ("allocation", {"definition": {}, "counters": {}}, "parameters are mutually exclusive: definition|counters"),
        ("allocation_policy", {"name": "a", "weight": -1}, "weight: must be from 0"),
        ("allocation_policy", {"name": "a", "connection_info": CLUSTER | {"server_ca": "ca.crt"}}, "connection_info."),
        ("fleet", {"name": "arena", "rollback": True}, "rollback: needs wait"),
        ("gameserver_patch", {"name": "a", "labels": {"agones.dev/fleet": "b"}}, "labels: key 'agones.dev/fleet'"),
        ("gameserver_patch", {"name": "a", "labels": {"a": "b c"}}, "labels[a]: value"),
        ("gameserver_patch", {"name": "a", "counters": {"rooms": {"amount": 1}}}, "counters[rooms].amount: unknown"),
        ("gameserver_patch", {"name": "a", "lists": {"a": {"values": [], "add_values": [1]}}}, "lists[a].values: "),
        ("sdk_compatibility_info", {"target_version": "1.6"}, "target_version: '1.6' is not a version"),
        ("sdk_compatibility_info", {"target_version": "1.60", "methods": ["Redy"]}, "methods: 'Redy' is not"),
    ],
)
def test_bad_options_are_refused_before_any_request(closed_port, module, args, start):
    assert run_module(module, args | closed_port)["msg"].startswith(start)


def kubeconfig(name, **user):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": "shared", "user": name, "namespace": name}}],
        "clusters": [{"name": "shared", "cluster": {"server": f"https://{name}.example.com/"}}],
        "users": [{"name": name, "user": user}],
    }


@pytest.fixture
def two_files(tmp_path, monkeypatch):
    (tmp_path / "one").write_text(json.dumps(kubeconfig("one", token="first")))
    (tmp_path / "two").write_text(json.dumps(kubeconfig("two", tokenFile="token")))
    (tmp_path / "token").write_text("second\n")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/missing:{tmp_path}/one:{tmp_path}/two")


@pytest.mark.usefixtures("two_files")
@pytest.mark.parametrize(
    ("options", "host", "namespace", "login"),
    [
        ({}, "one", "one", "Bearer first"),
        ({"context": "two"}, "one", "two", "Bearer second"),
        ({"api_key": "mine\n"}, "one", "one", "Bearer mine"),
        ({"host": "other.example.com", "username": "a", "password": "b"}, "other", "default", "Basic YTpi"),
    ],
)
def test_the_first_kubeconfig_wins_and_options_override(options, host, namespace, login):
    found = resolve(options)
    assert (found.host, found.namespace, found.authorization()) == (f"https://{host}.example.com", namespace, login)


@pytest.mark.usefixtures("two_files")
@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"context": "three"}, "context: .* it has: one, two"),
        ({"kubeconfig": "/no/such/file"}, "kubeconfig: no file is named /no/such/file"),
        ({"kubeconfig": {}}, "kubeconfig: no cluster is configured"),
        ({"kubeconfig": {"current-context": "a", "contexts": "a"}}, "kubeconfig: contexts must be a list"),
        ({"ca_cert": "/no/such/file"}, "ca_cert: cannot read"),
    ],
)
def test_a_bad_kubeconfig_never_falls_back_to_another_cluster(options, problem):
    with pytest.raises(InvalidError, match=problem):
        resolve(options)


def test_in_a_pod_the_service_account_is_used_and_its_token_rotates(tmp_path, monkeypatch):
    for name, text in {"token": "first", "namespace": "games", "ca.crt": "pem"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(service_account, "_FOLDER", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "missing"))
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    found = resolve({})
    (tmp_path / "token").write_text("second")
    assert (found.host, found.namespace, found.authorization()) == ("https://[::1]:443", "games", "Bearer second")
    with pytest.raises(InvalidError, match="kubeconfig"):
        resolve({"kubeconfig": {}})


@pytest.mark.parametrize(
    ("host", "configured", "no_proxy", "expected"),
    [
        ("api.example.com", None, None, "http://environment"),
        ("api.example.org", None, None, None),
        ("notexample.org", None, None, "http://environment"),
        ("127.0.0.1:6443", None, None, None),
        ("api.example.org", "http://mine", None, "http://mine"),
        ("192.0.2.7", "http://mine", "192.0.2.0/24", None),
    ],
)
def test_which_proxy(monkeypatch, host, configured, no_proxy, expected):
    monkeypatch.setenv("HTTPS_PROXY", "environment")
    monkeypatch.setenv("NO_PROXY", ".example.org")
    assert proxy_for(Connection(f"https://{host}", proxy=configured), no_proxy) == expected


def test_every_module_has_the_shared_action():
    plugins = Path(__file__).parents[3] / "plugins"
    modules, actions = ({file.name for file in (plugins / kind).glob("*.py")} for kind in ("modules", "action"))
    assert modules == actions
