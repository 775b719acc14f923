"""Private. Checks a cluster before the control_plane role writes anything to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypedDict

from .._kube.client import Client, in_parallel
from .._rules.errors import MusterError
from .._rules.install import preflight, trial
from .._rules.install.objects import CLUSTER_ROLE_BINDINGS, CRDS, DEPLOYMENTS
from .._rules.install.rights import Right, needed_rights, rights_problems
from .._rules.install.takeover.carrying import Carried, carry_over
from .._rules.install.takeover.installation import Installation
from .._rules.install.takeover.refusals import TakeoverSettings, takeover_problems
from .._rules.install.takeover.resources import Resources
from .._rules.kube.objects import Json, dig, name_of
from .._rules.kube.resources import SECRETS
from .._tasks.results import Result
from .._tasks.runner import Module
from .agones import find_upstream, read_installation
from .carried import CarriedReport, read_record, report

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
# Each runtime leaves one object that the other does not.
_SIGNS_OF_RUNTIME = {"cluster": (DEPLOYMENTS, "muster-controller"), "host": (SECRETS, "muster-controller-token")}


class PreflightOptions(TypedDict):
    purpose: str
    namespace: str
    runtime: str
    settings: TakeoverSettings
    default_resources: dict[str, Resources]
    pod_fields: list[str]
    has_carried: bool


class PreflightResult(Result):
    problems: list[str]
    api_groups: list[str]
    carried: CarriedReport | None


def check_cluster(module: Module[PreflightOptions], client: Client) -> PreflightResult:
    params = module.params
    version = client.request("GET", "/version").get("gitVersion", "of an unknown version")
    problems = list(preflight.version_problems(version))
    rights = needed_rights(params["purpose"]) + (trial.RIGHTS if params["purpose"] == "takeover" else [])
    carried = None
    # The other checks cannot run without the rights.
    if refused := refused_rights(dict(params), sorted(set(rights))):
        problems += rights_problems(refused)
    else:
        survey = _Survey(client, params)
        carried = None if params["has_carried"] else survey.carried()
        # The carried settings may change our options, so the role asks again once it has taken them up.
        problems += [] if carried else [*survey.muster_problems(), *survey.agones_problems()]
    if problems:
        raise MusterError("\n".join(["Nothing was changed, because:", *problems]), problems=problems)
    groups = sorted(group["name"] for group in client.request("GET", "/apis")["groups"])
    return {"changed": False, "problems": [], "api_groups": groups, "carried": carried}


def refused_rights(connection: Json, rights: list[Right]) -> list[Right]:
    # A review stores nothing, so it is not sent as a dry run even in check mode.
    reviewer = Client(connection)

    def is_allowed(right: Right) -> bool:
        review = {"spec": {"resourceAttributes": dict(zip(("verb", "group", "resource"), right, strict=True))}}
        return bool(reviewer.request("POST", _REVIEWS, review)["status"]["allowed"])

    if is_allowed(("*", "*", "*")):
        return []
    return [right for right, allowed in zip(rights, in_parallel(is_allowed, rights), strict=True) if not allowed]


class _Survey:
    def __init__(self, client: Client, params: PreflightOptions) -> None:
        self._client = client
        self._params = params
        self._upstream = find_upstream(client)
        is_takeover = params["purpose"] == "takeover"
        self._agones = read_installation(client, self._upstream) if is_takeover else Installation(())
        subjects = dig(client.get(CLUSTER_ROLE_BINDINGS, None, "muster-controller"), "subjects")
        self._home: str | None = subjects[0].get("namespace") if subjects else None

    def carried(self) -> CarriedReport | None:
        # We never search for the record: anyone with a namespace of their own could offer one.
        namespace = self._home or next(iter(self._agones.namespaces), self._params["namespace"])
        carried: Carried | None = read_record(self._client, namespace)
        running = list(map(name_of, self._upstream.scaled_up))
        if self._params["purpose"] == "takeover" and not (carried and carried.outlasts(running)):
            carried = carry_over(self._agones, self._params["default_resources"], running)
        if not carried:
            return None
        return report(carried, carried.usable(self._params["runtime"], self._params["pod_fields"]), namespace)

    def muster_problems(self) -> Iterator[str]:
        params, home = self._params, self._home
        if home:
            signs = _SIGNS_OF_RUNTIME.items()
            runtimes = [runtime for runtime, (kind, name) in signs if self._client.get(kind, home, name)]
            yield from preflight.installation_problems(home, runtimes, params["namespace"], params["runtime"])
        elif params["purpose"] == "upgrade":
            yield "Muster is not installed here. Run muster.agones.install, or check the kubeconfig's context."

    def agones_problems(self) -> Iterator[str]:
        if self._params["purpose"] != "takeover":
            yield from preflight.rival_problems(self._upstream, self._params["purpose"])
            return
        settings = self._params["settings"] | {"namespace": self._params["namespace"]}
        yield from preflight.stopping_problems(
            self._upstream,
            has_crd=bool(self._agones.all(CRDS.kind)),
            stopped_by_hand=settings.get("stopped_by_hand", False),
        )
        yield from takeover_problems(self._agones, settings)
