"""An admission policy that refuses some writes to one namespace's servers."""

from contextlib import contextmanager

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, Resource

_ADMISSION = "admissionregistration.k8s.io/v1"
_POLICIES = Resource(_ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
_BINDINGS = Resource(_ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings")


@contextmanager
def policy(api, namespace, expression, reason):
    rule = {"apiGroups": ["agones.dev"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["gameservers"]}
    scope = {"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    validations = [{"expression": expression, "reason": reason, "message": "not this one"}]
    metadata = {"name": namespace}
    api.create(_POLICIES, None, {"metadata": metadata, "spec": {"matchConstraints": scope, "validations": validations}})
    api.create(
        _BINDINGS, None, {"metadata": metadata, "spec": {"policyName": namespace, "validationActions": ["Deny"]}}
    )
    try:
        yield
    finally:
        api.delete(_BINDINGS, None, namespace)
        api.delete(_POLICIES, None, namespace)


def dry_write(api, namespace, name):
    """Returns the API server's refusal, if any."""
    path = GAMESERVERS.path(namespace, name)
    try:
        api.request("PUT", path, api.get(GAMESERVERS, namespace, name), query={"dryRun": "All"})
    except ApiError as error:
        return error
    return None
