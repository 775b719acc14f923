"""The allocator may read the Secrets that allocation policies name, and no others."""

import json
import shlex

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    CLUSTER_ROLES,
    ROLE_BINDINGS,
    ROLES,
    resource_for,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATION_POLICIES, SECRETS
from tests.support.allocators import Pki
from tests.support.clusters.api import Api
from tests.support.clusters.remote import add_policy, full_cluster
from tests.support.clusters.rights import account_user, grant
from tests.support.install.issuers import secret
from tests.support.modules import run_module
from tests.support.servers import from_fleet, post
from tests.support.waiting import eventually

pytestmark = pytest.mark.needs_muster("Agones' allocator may read every Secret")


@pytest.fixture
def pki(api, namespace, tmp_path):
    made = Pki(tmp_path / "pki")
    files = {"tls.crt": "client.crt", "tls.key": "client.key", "ca.crt": "ca.crt"}
    for name in ("far", "other"):
        api.create(
            SECRETS, namespace, secret(name, {key: (made.folder / file).read_bytes() for key, file in files.items()})
        )
    return made


@pytest.fixture
def readable(sandbox, namespace):
    allocator = Api(sandbox.kubeconfig_for("muster-allocator"))

    def may_read(name):
        try:
            return bool(allocator.get(SECRETS, namespace, name))
        except ForbiddenError:
            return False

    return lambda *names: eventually(lambda: set(filter(may_read, ("far", "other"))) == set(names))


def policy(namespace, secret_name, endpoint="127.0.0.1:1"):
    info = {"cluster_name": "far", "namespace": "default", "allocation_endpoints": [endpoint]}
    options = {"namespace": namespace, "name": "far", "priority": 1, "weight": 1}
    return options | {"connection_info": info | {"secret_name": secret_name}}


def ask(url, namespace):
    return post(url, from_fleet(namespace, multiClusterSetting={"enabled": True}))


def test_the_module_shares_just_the_secret_of_its_policy(api, sandbox, namespace, pki, readable, allocator_url):
    def changed(options, check=False):
        result = run_module("allocation_policy", options, sandbox.kubeconfig, check=check)
        assert (result["failed"], result["warnings"]) == (False, "[]"), result
        return result["changed"]

    with full_cluster(pki) as (endpoint, calls):
        assert changed(policy(namespace, "far", endpoint), check=True)
        assert not api.list(ROLES, namespace, fields="metadata.name=muster-allocator-policies")
        readable()
        assert [changed(policy(namespace, "far", endpoint)) for _ in range(2)] == [True, False]
        readable("far")
        eventually(lambda: ask(allocator_url, namespace)[0] == 429)
        assert calls == ["Allocate"]
    refused = policy(namespace, "other") | {"labels": {"not valid": ""}}
    assert run_module("allocation_policy", refused, sandbox.kubeconfig)["failed"]
    assert changed(policy(namespace, "other"), check=True)
    readable("far")
    assert changed(policy(namespace, "other"))
    readable("other")
    assert changed({"namespace": namespace, "name": "far", "state": "absent"})
    readable()


def test_a_policy_from_kubectl_says_what_to_do(api, sandbox, namespace, pki, readable, allocator_url):
    def findings():
        report = run_module("cluster_info", {"namespace": namespace}, sandbox.kubeconfig, check=True)
        return [each for each in report["findings"] if each["check"] == "policy_secrets"]

    with full_cluster(pki) as (endpoint, _):
        add_policy(api, namespace, "far", 1, allocationEndpoints=[endpoint], secretName="far")
        message = eventually(lambda: (reply := ask(allocator_url, namespace))[0] == 400 and reply[1]["message"])
        (finding,) = findings()
        assert (finding["severity"], message.endswith(finding["advice"])) == ("error", True)
        role, binding = (shlex.split(each) for each in finding["advice"].partition("or run: ")[2].split("&&"))
        assert role[:5] == ["kubectl", "-n", namespace, "create", "role"]
        assert role[6:] == ["--verb=get", "--resource=secrets", "--resource-name=far"]
        assert binding[-2:] == [f"--role={role[5]}", "--serviceaccount=muster-system:muster-allocator"]

        # A right from any Role will do.
        user = account_user("muster-system", "muster-allocator")
        grant(api, namespace, user, group="", resource="secrets", verb="get")
        assert (ask(allocator_url, namespace)[0], findings()) == (429, [])
    api.delete(SECRETS, namespace, "far")
    assert ["does not exist" in each["problem"] for each in findings()] == [True]


def test_credentials_without_rights_to_roles_store_the_policy_and_are_warned(api, sandbox, namespace):
    api.create(resource_for("v1", "ServiceAccount"), namespace, {"metadata": {"name": "writer"}})
    right = {"group": "multicluster.agones.dev", "resource": ALLOCATION_POLICIES.plural, "verb": "*"}
    grant(api, namespace, account_user(namespace, "writer"), **right)
    result = run_module("allocation_policy", policy(namespace, "far"), sandbox.kubeconfig_for("writer", namespace))
    assert (result["failed"], result["changed"]) == (False, True), result
    assert "run muster.agones.install again" in result["warnings"]


@pytest.mark.exclusive
def test_an_upgrade_narrows_the_right_to_the_stored_policies(api, sandbox, namespace, pki, readable):
    def share(check=False):
        options = {"namespace": "muster-system", "game_namespaces": ["default"]}
        result = run_module("internal_policy_secrets", options, sandbox.kubeconfig, check=check)
        assert not result["failed"], json.dumps(result)
        return result["changed"]

    former = {"metadata": {"name": "muster-allocator-secrets"}}
    api.create(
        CLUSTER_ROLES, None, former | {"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]}
    )
    account = {"kind": "ServiceAccount", "name": "muster-allocator", "namespace": "muster-system"}
    role = {"kind": "ClusterRole", "name": "muster-allocator-secrets"}
    api.create(ROLE_BINDINGS, namespace, former | {"roleRef": role, "subjects": [account]})
    add_policy(api, namespace, "far", 1, allocationEndpoints=["127.0.0.1:1"], secretName="far")
    assert share(check=True)
    readable("far", "other")
    assert [share(), share()] == [True, False]
    readable("far")
    assert not api.get(CLUSTER_ROLES, None, "muster-allocator-secrets")

    api.delete(ALLOCATION_POLICIES, namespace, "far")
    assert share()
    assert not api.get(ROLES, namespace, "muster-allocator-policies")["rules"]
    readable()
