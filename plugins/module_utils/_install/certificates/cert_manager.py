"""Private. The Certificates that ask cert-manager for a Secret, and removing them once no service uses that Secret."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ..._kube.client import Client
from ..._rules.errors import InvalidError, MusterError
from ..._rules.install.objects import PART_LABEL, SERVER_TLS_SECRET, locate, resource_for, title
from ..._rules.kube.api_errors import ForbiddenError, NotInstalledError
from ..._rules.kube.objects import dig, labels_of, name_of
from ..._rules.kube.resources import SECRETS
from ..._rules.kube.shapes import Object, Unstructured
from ..._tasks.runner import Module
from ..objects import RemovalResult, removal_result

CERTIFICATES = resource_for("cert-manager.io/v1", "Certificate")
PART = "issued"

_VARIABLE = "control_plane_certificate_issuer"
_GROUP = "cert-manager.io"
_LONGEST_COMMON_NAME = 64


class PruneOptions(TypedDict):
    namespace: str
    sources: dict[str, str]


def issuer_reference(issuer: Mapping[str, object]) -> dict[str, str]:
    given = {field: value for field, value in issuer.items() if isinstance(value, str) and value}
    if len(given) < len(issuer) or "name" not in given or set(given) - {"name", "kind", "group"}:
        raise InvalidError(_VARIABLE, "must have a name, may have a kind and a group, and nothing else; each is a text")
    reference = {"kind": "Issuer", "group": _GROUP} | given
    if reference["group"] == _GROUP and reference["kind"] not in ("Issuer", "ClusterIssuer"):
        raise InvalidError(f"{_VARIABLE}.kind", "must be Issuer or ClusterIssuer, unless you give another group")
    return reference


def certificate(
    namespace: str, name: str, issuer: Mapping[str, str], dns_names: Sequence[str], addresses: Sequence[str]
) -> Unstructured:
    """Its Secret has the same name."""
    labels = {"app.kubernetes.io/part-of": "muster"}
    # Some clients refuse a self-signed certificate with an empty subject.
    common = sorted((each for each in dns_names if len(each) <= _LONGEST_COMMON_NAME), key=lambda each: "." not in each)
    spec = {
        "secretName": name,
        "secretTemplate": {"labels": labels | {PART_LABEL: PART}},
        "issuerRef": dict(issuer),
        "commonName": next(iter(common), ""),
        "dnsNames": list(dns_names),
        "ipAddresses": list(addresses),
        "usages": ["digital signature", "key encipherment", "server auth"],
        "privateKey": {"rotationPolicy": "Always"},
    }
    return {
        "apiVersion": CERTIFICATES.api_version,
        "kind": CERTIFICATES.kind,
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {field: value for field, value in spec.items() if value},
    }


def require_installed(client: Client, namespace: str) -> None:
    try:
        client.list(CERTIFICATES, namespace)
    except NotInstalledError:
        raise MusterError(
            f"{_VARIABLE} needs cert-manager, but the cluster does not have its CRD certificates.{_GROUP}. "
            "Install cert-manager first, or name your own Secrets with control_plane_tls_secret and "
            "control_plane_api_tls_secret."
        ) from None


def progress(client: Client, namespace: str, name: str) -> str:
    """What cert-manager says about a Certificate."""
    conditions = dig(client.get(CERTIFICATES, namespace, name), "status", "conditions") or ()
    said = "; ".join(dict.fromkeys(each["message"] for each in conditions if each.get("message")))
    return (
        f"cert-manager says: {said or 'nothing, so check that it runs'}. Check that the issuer is Ready, "
        f"and see: kubectl -n {namespace} describe certificate {name}"
    )


def prune_certificates(module: Module[PruneOptions], client: Client) -> RemovalResult:
    namespace, sources, ours = module.params["namespace"], module.params["sources"], f"{PART_LABEL}={PART}"
    found: list[Object] = [*client.list(SECRETS, namespace, labels=ours)]
    try:
        # These go first, or cert-manager would make their Secrets again.
        found[:0] = client.list(CERTIFICATES, namespace, labels=ours)
    except NotInstalledError:
        pass
    except ForbiddenError:
        # An installation that never used cert-manager needs no right to its objects.
        if found:
            raise
    generated = client.get(SECRETS, namespace, SERVER_TLS_SECRET) if SERVER_TLS_SECRET in sources else None
    found += [generated] if generated and PART_LABEL in labels_of(generated) else []
    unused = [each for each in found if name_of(each) not in sources.values()]
    return removal_result([title(each) for each in unused if client.delete(*locate(each))])
