"""Granting rights. The API server honours a binding only once its own watch has seen it."""

import json

from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import ROLE_BINDINGS, ROLES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SDK_SERVICE_ACCOUNT
from tests.support.waiting import eventually

_REVIEWS = Resource("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")


def account_user(namespace, account):
    return f"system:serviceaccount:{namespace}:{account}"


def grant(api, namespace, user, *, group, resource, verb):
    rule = {"apiGroups": [group], "resources": [resource], "verbs": [verb]}
    name = api.create(ROLES, namespace, {"metadata": {"generateName": "granted-"}, "rules": [rule]})["metadata"]["name"]
    _bind(api, namespace, user, {"kind": "Role", "name": name}, group=group, resource=resource, verb=verb)


def grant_sidecar_role(api, namespace, user):
    role = {"kind": "ClusterRole", "name": "muster-sdk"}
    _bind(api, namespace, user, role, group="agones.dev", resource="gameservers", verb="patch")


def make_sidecar_account(api, namespace):
    api.create(_ACCOUNTS, namespace, {"metadata": {"name": SDK_SERVICE_ACCOUNT}})
    grant_sidecar_role(api, namespace, account_user(namespace, SDK_SERVICE_ACCOUNT))


def sidecar_kubeconfig(api, sandbox, namespace, folder, pod=None):
    spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod}} if pod else {}
    reply = api.request("POST", _ACCOUNTS.path(namespace, SDK_SERVICE_ACCOUNT, "token"), {"spec": spec})
    document = json.loads(sandbox.kubeconfig.read_text())
    document["users"][0]["user"] = {"token": reply["status"]["token"]}
    (path := folder / f"{pod}.kubeconfig").write_text(json.dumps(document))
    return path


def _bind(api, namespace, user, role, **right):
    binding = {"metadata": {"name": role["name"]}, "roleRef": role, "subjects": [{"kind": "User", "name": user}]}
    api.create(ROLE_BINDINGS, namespace, binding)
    review = {"spec": {"user": user, "resourceAttributes": right | {"namespace": namespace}}}
    eventually(lambda: api.create(_REVIEWS, None, review)["status"]["allowed"], interval=0.03)
