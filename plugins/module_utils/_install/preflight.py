"""Private. Checks a cluster before the control_plane role writes anything to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypedDict

from .._kube.client import Client, in_parallel
from .._rules.errors import MusterError
from .._rules.install import preflight
from .._rules.install.objects import CLUSTER_ROLE_BINDINGS, CRDS, DEPLOYMENTS
from .._rules.install.rights import Right, needed_rights, rights_problems
from .._rules.kube.objects import dig
from .._rules.kube.resources import GAMESERVERS, SECRETS
from .._tasks.results import Result
from .._tasks.runner import Module
from .agones import find_upstream
from .objects import everywhere

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
# Each runtime leaves one object that the other does not.
_SIGNS_OF_RUNTIME = {"cluster": (DEPLOYMENTS, "muster-controller"), "host": (SECRETS, "muster-controller-token")}


class PreflightOptions(TypedDict):
    purpose: str
    namespace: str
    runtime: str
    settings: preflight.TakeoverSettings


class PreflightResult(Result):
    problems: list[str]
    api_groups: list[str]


def check_cluster(module: Module[PreflightOptions], client: Client) -> PreflightResult:
    params = module.params
    version = client.request("GET", "/version").get("gitVersion", "of an unknown version")
    problems = list(preflight.version_problems(version))
    # The other checks cannot run without the rights.
    problems += list(rights_problems(_refused_rights(params))) or [
        *_muster_problems(client, params),
        *_agones_problems(client, params),
    ]
    if problems:
        raise MusterError("\n".join(["Nothing was changed, because:", *problems]), problems=problems)
    groups = sorted(group["name"] for group in client.request("GET", "/apis")["groups"])
    return {"changed": False, "problems": [], "api_groups": groups}


def _refused_rights(params: PreflightOptions) -> list[Right]:
    # A review stores nothing, so it is not sent as a dry run even in check mode.
    reviewer = Client(dict(params))

    def is_allowed(right: Right) -> bool:
        review = {"spec": {"resourceAttributes": dict(zip(("verb", "group", "resource"), right, strict=True))}}
        return bool(reviewer.request("POST", _REVIEWS, review)["status"]["allowed"])

    if is_allowed(("*", "*", "*")):
        return []
    rights = needed_rights(params["purpose"])
    return [right for right, allowed in zip(rights, in_parallel(is_allowed, rights), strict=True) if not allowed]


def _muster_problems(client: Client, params: PreflightOptions) -> Iterator[str]:
    if subjects := dig(client.get(CLUSTER_ROLE_BINDINGS, None, "muster-controller"), "subjects"):
        home = subjects[0].get("namespace")
        runtimes = [runtime for runtime, (kind, name) in _SIGNS_OF_RUNTIME.items() if client.get(kind, home, name)]
        yield from preflight.installation_problems(home, runtimes, params["namespace"], params["runtime"])
    elif params["purpose"] == "upgrade":
        yield "Muster is not installed here. Run muster.agones.install, or check the kubeconfig's context."


def _agones_problems(client: Client, params: PreflightOptions) -> Iterator[str]:
    upstream = find_upstream(client)
    if params["purpose"] != "takeover":
        yield from preflight.rival_problems(upstream, params["purpose"])
        return
    settings = params["settings"] | {"namespace": params["namespace"]}
    has_crd = bool(client.get(CRDS, None, "gameservers.agones.dev"))
    yield from preflight.stopping_problems(
        upstream, has_crd=has_crd, stopped_by_hand=settings.get("stopped_by_hand", False)
    )
    yield from preflight.takeover_problems(upstream.deployments, everywhere(client, GAMESERVERS), settings)
