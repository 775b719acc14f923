"""Private. Checks that the stored Fleets would still get their Pods with the sidecar that is to be installed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TypedDict

from .._kube.client import Client, in_parallel
from .._rules import names
from .._rules.errors import InvalidError, MusterError
from .._rules.install.game_accounts import containers_that_lose_the_token
from .._rules.kube.api_errors import ForbiddenError, NotFoundError, RejectedError
from .._rules.kube.objects import is_deleting, key_of
from .._rules.kube.resources import FLEETS, PODS, SERVICE_ACCOUNTS
from .._rules.kube.shapes import Fleet, Pod
from .._rules.manifests.game_pod import game_pod, installed_sidecar, is_certain, is_for_development, parse_sidecar
from .._rules.servers.pods.sidecar_settings import Sidecar
from .._tasks.results import Result
from .._tasks.runner import Module
from .objects import everywhere

_MOST_NAMED = 10


class GamePodOptions(TypedDict):
    sidecar: str


def check_game_pods(module: Module[GamePodOptions], client: Client) -> Result:
    sidecar = parse_sidecar(module.params["sidecar"])
    fleets = [each for each in everywhere(client, FLEETS) if not is_deleting(each) and not is_for_development(each)]
    installed = {namespace: _installed_in(client, namespace) for namespace in {key_of(each)[0] for each in fleets}}
    affected = []
    for fleet in fleets:
        before = installed[key_of(fleet)[0]]
        if not before or replace(before, image=sidecar.image) != sidecar:
            affected.append(fleet)
        if not before and (containers := containers_that_lose_the_token(fleet)):
            module.warn(
                f"In new Pods of Fleet {'/'.join(key_of(fleet))}, {', '.join(containers)} will have no token of "
                f"{names.SDK_SERVICE_ACCOUNT}. If one calls Kubernetes, name an account of your own in the template."
            )
    if problems := list(filter(None, in_parallel(lambda fleet: _problem(client, fleet, sidecar), affected))):
        cause = f"Nothing was changed, because with this sidecar {len(problems)} of the Fleets would get no Pods:"
        advice = "Fit the sidecar to those rules with control_plane_sidecar_resources or its security context."
        raise MusterError("\n".join([cause, *problems[:_MOST_NAMED], advice]))
    return {"changed": False}


def _installed_in(client: Client, namespace: str) -> Sidecar | None:
    account = client.get(SERVICE_ACCOUNTS, namespace, names.SDK_SERVICE_ACCOUNT)
    return installed_sidecar(account) if account else None


def _problem(client: Client, fleet: Fleet, sidecar: Sidecar) -> str:
    """Only what the sidecar causes counts, so that a Fleet that is broken anyway holds up no upgrade."""
    with suppress(InvalidError, LookupError, TypeError):
        pod = game_pod(fleet, FLEETS.kind, sidecar)
        # Admission would stop at the account, which may not exist yet, before it comes to the rules that matter.
        pod["spec"]["serviceAccountName"] = "default"
        if refusal := _certain_refusal(client, pod):
            others = [each for each in pod["spec"]["initContainers"] if each["name"] != names.SIDECAR_CONTAINER]
            pod["spec"]["initContainers"] = others
            return "" if _certain_refusal(client, pod) else f"{'/'.join(key_of(fleet))}: {refusal}"
    return ""


def _certain_refusal(client: Client, pod: Pod) -> str:
    try:
        client.create(PODS, pod["metadata"]["namespace"], pod, dry_run=True)
    except (RejectedError, ForbiddenError, NotFoundError) as error:
        return str(error) if is_certain(error.body) else ""
    return ""
