"""Private. The work of the sdk_compatibility_info module: find each fleet's sidecars, and judge its games."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TypedDict

from .._kube.client import Client
from .._kube.missing import warn_of_missing_selection
from .._rules import names
from .._rules.errors import InvalidError
from .._rules.fields import shown
from .._rules.kube import syntax
from .._rules.kube.api_errors import ForbiddenError
from .._rules.kube.objects import Key, annotations_of, key_of, labels_of, name_of
from .._rules.kube.resources import FLEETS, GAMESERVERS, PODS
from .._rules.manifests.schema import did_you_mean
from .._rules.sdk import compatibility, versions
from .._rules.sdk.compatibility import FleetVerdict, MethodVerdict, Sidecars
from .._rules.sdk.versions import METHODS
from .._rules.servers.defaults import dev_address
from .results import Result
from .runner import Module
from .selection import label_selector, namespace_from


class SdkOptions(TypedDict):
    target_version: str
    sdk_version: str | None
    methods: list[str] | None
    fleet: str | None
    namespace: str | None
    all_namespaces: bool


class SdkReport(Result):
    verdict: str | None
    methods: list[MethodVerdict]
    fleets: list[FleetVerdict]


def assess_sdks(module: Module[SdkOptions], client: Client) -> SdkReport:
    params = module.params
    target = versions.parse_version(params["target_version"], "target_version")
    built = None if params["sdk_version"] is None else versions.parse_version(params["sdk_version"], "sdk_version")
    methods = _methods_from(params["methods"])
    found = sorted(_sidecars_by_fleet(module, client).items())
    fleets = [compatibility.judge_fleet(fleet, sidecars, methods, built, target) for fleet, sidecars in found]
    overall = compatibility.judge_methods(methods, built, target)
    return {"changed": False, "verdict": compatibility.worst([*overall, *fleets]), "methods": overall, "fleets": fleets}


def _methods_from(given: list[str] | None) -> list[str]:
    if given is None:
        return compatibility.usual_methods()
    if not given:
        raise InvalidError("methods", "is empty; name a method, or leave the option out")
    for name in given:
        if name not in METHODS:
            raise InvalidError("methods", f"{shown(name)} is not an SDK method; {did_you_mean(name, METHODS)}")
    return list(dict.fromkeys(given))


def _sidecars_by_fleet(module: Module[SdkOptions], client: Client) -> dict[Key, Sidecars]:
    only = None if module.params["fleet"] is None else syntax.check_name(module.params["fleet"], "fleet")
    namespace = None if module.params["all_namespaces"] else namespace_from(module.params, client)
    found: dict[Key, Sidecars] = defaultdict(Counter)
    found.update({key_of(each): Counter() for each in client.list(FLEETS, namespace) if only in (None, name_of(each))})
    images = _sidecar_images(module, client, namespace)
    for page in client.pages(GAMESERVERS, namespace, labels=f"{names.FLEET_LABEL}={only}" if only else ""):
        for server in page:
            if dev_address(server) or (images is not None and key_of(server) not in images):
                continue
            image = (images or {}).get(key_of(server))
            version = versions.sidecar_version(image, annotations_of(server).get(names.SDK_VERSION_ANNOTATION))
            found[key_of(server)[0], labels_of(server).get(names.FLEET_LABEL, "")][image, version] += 1
    if not found:
        warn_of_missing_selection(module.warn, client, namespace, label_selector({"selector": None, "fleet": only}))
    return found


def _sidecar_images(module: Module[SdkOptions], client: Client, namespace: str | None) -> dict[Key, str] | None:
    try:
        pages = client.pages(PODS, namespace, labels=f"{names.ROLE_LABEL}=gameserver")
        return {key_of(pod): image for page in pages for pod in page if (image := compatibility.sidecar_image(pod))}
    except ForbiddenError:
        module.warn("These credentials cannot list Pods, so versions are the controller's, whatever the sidecar image.")
        return None
