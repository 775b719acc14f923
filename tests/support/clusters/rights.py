"""Granting rights. The API server honours a binding only once its own watch has seen it."""

from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import ROLE_BINDINGS, ROLES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import Resource
from tests.support.waiting import eventually

_REVIEWS = Resource("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")


def account_user(namespace, account):
    return f"system:serviceaccount:{namespace}:{account}"


def grant(api, namespace, user, *, group, resource, verb):
    rule = {"apiGroups": [group], "resources": [resource], "verbs": [verb]}
    api.create(ROLES, namespace, {"metadata": {"name": "granted"}, "rules": [rule]})
    _bind(api, namespace, user, {"kind": "Role", "name": "granted"}, group=group, resource=resource, verb=verb)


def grant_sidecar_role(api, namespace, user):
    role = {"kind": "ClusterRole", "name": "muster-sdk"}
    _bind(api, namespace, user, role, group="agones.dev", resource="gameservers", verb="patch")


def _bind(api, namespace, user, role, **right):
    binding = {"metadata": {"name": role["name"]}, "roleRef": role, "subjects": [{"kind": "User", "name": user}]}
    api.create(ROLE_BINDINGS, namespace, binding)
    review = {"spec": {"user": user, "resourceAttributes": right | {"namespace": namespace}}}
    eventually(lambda: api.create(_REVIEWS, None, review)["status"]["allowed"], interval=0.03)
