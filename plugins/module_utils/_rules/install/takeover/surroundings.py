"""The objects around Agones' Pods: Services, monitors, certificates and budgets."""

from __future__ import annotations

from collections.abc import Iterator

from ...kube.objects import annotations_of, dig, key_of, labels_of, name_of
from ...kube.shapes import Unstructured
from ..objects import CLIENT_CA_SECRET, CLIENT_PAIR_SECRET, PART_LABEL, SERVER_TLS_SECRET, title
from .findings import Findings, Leave, carry, carry_metadata, operators_own
from .installation import Installation

_FAMILY_FIELDS = {"ipFamilyPolicy": "ip_family_policy", "ipFamilies": "ip_families"}
_EXPOSING_FIELDS = ("loadBalancerClass", "loadBalancerIP", "loadBalancerSourceRanges", "externalTrafficPolicy")
_BUDGETS = ("agones-controller-pdb", "agones-extensions-pdb", "agones-allocator-pdb")
_LIST_LIMIT = 1000


def game_namespaces(agones: Installation) -> list[str]:
    """Those that hold servers, and those that the chart prepared for them."""
    prepared = {
        key_of(each)[0]
        for each in agones.all("RoleBinding")
        if dig(each, "roleRef", "kind") == "ClusterRole" and dig(each, "roleRef", "name") == agones.sdk_account
    }
    return sorted(agones.server_namespaces | prepared)


def agones_services(agones: Installation) -> Iterator[tuple[str, Unstructured]]:
    """Each Service that callers use, with the key of its counterpart in `control_plane_services`."""
    for service in agones.services_of("allocator"):
        yield "allocator", service
    for service in agones.services_of("ping"):
        is_udp = any(port.get("protocol") == "UDP" for port in service["spec"].get("ports") or ())
        yield "ping_udp" if is_udp else "ping_http", service


def service_settings(agones: Installation) -> Findings:
    """Agones' Services stay in use. A copy would be a second load balancer, and could not have their node ports."""
    for key, service in agones_services(agones):
        spec = service["spec"]
        if spec.get("ipFamilyPolicy", "SingleStack") != "SingleStack":
            for field, variable in _FAMILY_FIELDS.items():
                yield carry(f"services.{key}.{variable}", spec[field])
        if key != "allocator" and spec["type"] != "LoadBalancer":
            yield carry("ping_service_type", "ClusterIP")
        kept = [f"type {spec['type']}", *(field for field in _EXPOSING_FIELDS if spec.get(field))]
        kept += [f"node port {port['nodePort']}" for port in spec.get("ports") or () if port.get("nodePort")]
        kept += ["annotations"] * bool(operators_own(annotations_of(service)))
        serves = "leads to Muster's allocator Pods" if key == "allocator" else "leads to Agones' ping service"
        yield Leave(f"{title(service)} ({', '.join(kept)})", f"It stays as it is and {serves}, so it gets no copy.")
    if metrics := agones.one("Service", "agones-allocator-metrics-service"):
        yield from carry_metadata(metrics, "services", "allocator_metrics")


def monitoring_settings(agones: Installation) -> Findings:
    controller = agones.part("controller")
    if controller and annotations_of(controller.template).get("prometheus.io/scrape") != "true":
        yield carry("monitoring.scrape_annotations", False)
    for monitor in agones.monitors[:1]:
        yield carry("monitoring.service_monitors", True)
        # Prometheus often selects by `release`, which on a monitor is the operator's choice.
        release = {key: value for key, value in labels_of(monitor).items() if key in ("app", "release")}
        yield carry("monitoring.labels", release | operators_own(labels_of(monitor)))
        for endpoint in (dig(monitor, "spec", "endpoints") or ())[:1]:
            if endpoint.get("interval"):
                yield carry("monitoring.interval", endpoint["interval"])


def certificate_settings(agones: Installation) -> Findings:
    for certificate in agones.all("Certificate"):
        secret = dig(certificate, "spec", "secretName")
        if secret in (SERVER_TLS_SECRET, CLIENT_CA_SECRET):
            yield Leave(title(certificate), f"It stays as it is, and Muster's allocator uses its Secret {secret}.")
        elif any("agones-controller-service" in name for name in dig(certificate, "spec", "dnsNames") or ()):
            issuer = dig(certificate, "spec", "issuerRef", "name")
            reason = (
                "It is for the name of Agones' webhooks. Muster makes its own certificate for the API server, or asks "
                f"cert-manager if you set control_plane_certificate_issuer.name to {issuer}."
            )
            yield Leave(title(certificate), reason)
    pairs = [each for each in agones.all("Secret") if name_of(each) == CLIENT_PAIR_SECRET]
    if agones.allocator_security == "mtls" and agones.one("Secret", CLIENT_CA_SECRET) and not pairs:
        # The operator decides alone who may allocate, so Muster must not add trusted clients.
        yield carry("client_pairs", False)
        yield carry("client_ca_secret", CLIENT_CA_SECRET)


def api_settings(agones: Installation) -> Findings:
    apis = agones.all("APIService")
    if not apis and agones.all("ValidatingWebhookConfiguration"):
        yield carry("allocation_api", False)
    for api in apis:
        if annotations := operators_own(annotations_of(api)):
            reason = "They may inject the issuer of Agones' certificate. See control_plane_api_annotations."
            yield Leave(f"{title(api)}: annotations {', '.join(sorted(annotations))}", reason)
    for crd in agones.all("CustomResourceDefinition"):
        for version in crd["spec"]["versions"] if PART_LABEL not in labels_of(crd) else ():
            lists = dig(version, "schema", "openAPIV3Schema", "properties", "status", "properties", "lists")
            limit = dig(lists, "additionalProperties", "properties", "values", "maxItems")
            if limit not in (None, _LIST_LIMIT):
                yield Leave(f"Lists of up to {limit} values", f"Muster's lists hold up to {_LIST_LIMIT}.")


def policy_settings(agones: Installation) -> Findings:
    for budget in agones.all("PodDisruptionBudget"):
        if name_of(budget) in _BUDGETS and dig(budget, "spec", "minAvailable") != 1:
            yield Leave(title(budget), "Muster's budgets let one replica be away at a time.")
    for policy in agones.all("NetworkPolicy"):
        if PART_LABEL not in labels_of(policy):
            reason = "It stays as it is. Check that it fits Muster's Pods, or see control_plane_network_policies."
            yield Leave(title(policy), reason)
