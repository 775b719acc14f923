"""Private. Asks for the certificates of other issuers and waits for them, and writes the Secrets that must change."""

from __future__ import annotations

import base64
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypedDict

from ..._kube.client import Client
from ..._kube.polling import wait_until_clear
from ..._kube.writes import write_conditionally
from ..._rules.install.objects import API_TLS_SECRET, CLIENT_CA_SECRET, PART_LABEL, secret_data, title
from ..._rules.kube.objects import Key, labels_of
from ..._rules.kube.patches import conditional
from ..._rules.kube.resources import SECRETS
from ..._rules.kube.shapes import Secret
from ..._tasks.results import Diff, Result, titled_diff
from ..._tasks.runner import Module, reporting
from .. import x509
from ..apply import Installer
from . import cert_manager, sources
from .api_service import ca_bundle_of, own_api_service, set_ca_bundle
from .plan import Stored, plan
from .wishes import Wishes, check


class CertificateOptions(TypedDict):
    namespace: str
    api_names: list[str]
    server_names: list[str]
    cert: str | None
    key: str | None
    ca: str | None
    mutual: bool
    client_namespaces: list[str]
    client_cas: list[str]
    issuer: dict[str, object]
    issued: dict[str, str]
    kept: dict[str, str]
    api_ca_injected: bool
    generation: int
    renew_days: int
    overlap_days: int
    wait_timeout: int
    validate_only: bool


class CertificateResult(Result):
    written: list[str]


def keep_certificates(module: Module[CertificateOptions], client: Client) -> CertificateResult:
    params = module.params
    wishes = _wishes(params)
    check(wishes, datetime.now(UTC))
    issuer = cert_manager.issuer_reference(params["issuer"]) if params["issued"] else {}
    if issuer:
        cert_manager.require_installed(client, wishes.namespace)
    installer = Installer(client, cert_manager.PART, params["wait_timeout"])
    written: dict[str, list[str]] = {}

    def report() -> CertificateResult:
        diff: list[Diff] = [titled_diff(name, *change) for name, change in installer.changes.items()]
        diff += [titled_diff(name, {}, dict.fromkeys(entries, "(new, hidden)")) for name, entries in written.items()]
        return {"changed": bool(diff), "written": [*installer.changes, *written], "diff": diff}

    if params["validate_only"]:
        return report()
    with reporting(report):
        for own, name in params["issued"].items():
            addresses = [host for host in _hosts(wishes, own) if x509.is_address(host)]
            installer.install(
                [cert_manager.certificate(wishes.namespace, name, issuer, _names(wishes, own), addresses)]
            )
        obstacle = partial(_unusable, client, wishes, params["issued"])
        if not client.dry_run:
            wait_until_clear(obstacle, params["wait_timeout"])
        elif cause := obstacle():
            module.warn(f"A real run would wait, because {cause}")
        for warning in _converge(client, wishes, written):
            module.warn(warning)
    return report()


def _wishes(params: CertificateOptions) -> Wishes:
    return Wishes(
        namespace=params["namespace"],
        renew_before=timedelta(days=params["renew_days"]),
        overlap=timedelta(days=params["overlap_days"]),
        generation=params["generation"],
        api_names=params["api_names"],
        server_names=params["server_names"],
        supplied_cert=(params["cert"] or "").encode(),
        supplied_key=(params["key"] or "").encode(),
        supplied_ca=(params["ca"] or "").encode(),
        authenticates_clients=params["mutual"],
        client_namespaces=params["client_namespaces"],
        client_cas=[each.encode() for each in params["client_cas"]],
        sources=params["issued"] | params["kept"],
        api_ca_injected=params["api_ca_injected"] and API_TLS_SECRET not in params["issued"],
    )


def _hosts(wishes: Wishes, own: str) -> list[str]:
    return list(wishes.api_names if own == API_TLS_SECRET else wishes.server_names)


def _names(wishes: Wishes, own: str) -> list[str]:
    return [host for host in _hosts(wishes, own) if not x509.is_address(host)]


def _unusable(client: Client, wishes: Wishes, issued: dict[str, str]) -> str:
    """Says which Secrets of other issuers cannot be used yet, and why."""
    problems = []
    for own, name in wishes.sources.items():
        secret, is_api = client.get(SECRETS, wishes.namespace, name), own == API_TLS_SECRET
        if secret is None:
            problem = "does not exist"
        elif own == CLIENT_CA_SECRET:
            problem = sources.issuers_problem(secret_data(secret))
        else:
            # Only the operator knows by which names clients call an allocator that has the operator's certificate.
            names = _names(wishes, own) if is_api or own in issued else []
            needs_issuer = is_api and not wishes.api_ca_injected
            problem = sources.server_problem(secret_data(secret), names, datetime.now(UTC), needs_issuer=needs_issuer)
        if problem:
            is_asked = own in issued and not client.dry_run
            advice = cert_manager.progress(client, wishes.namespace, name) if is_asked else "Its issuer must write it."
            problems.append(f"Secret {wishes.namespace}/{name} {problem}. {advice}")
    return "\n".join(problems)


def _converge(client: Client, wishes: Wishes, written: dict[str, list[str]]) -> list[str]:
    """Notes each change in `written`, and returns warnings."""
    sent: dict[Key, dict[str, bytes]] = {}

    def read() -> dict[Key, Secret]:
        return {key: found for key in wishes.keys if (found := client.get(SECRETS, *key))}

    def attempt(found: dict[Key, Secret] | None, maybe_written: bool) -> list[str]:
        secrets = found or {}
        for key, entries in sent.items() if maybe_written else ():
            if not _differing(secrets.get(key), entries):
                written[f"Secret {'/'.join(key)}"] = list(entries)
        stored = {key: Stored(secret_data(secret), PART_LABEL in labels_of(secret)) for key, secret in secrets.items()}
        api_service = own_api_service(client, wishes.namespace) if wishes.api_names else None
        wanted = plan(stored, wishes, datetime.now(UTC), ca_bundle_of(api_service))
        for key, entries in wanted.secrets.items():
            if differing := _differing(secrets.get(key), entries):
                sent[key] = {name: entries[name] for name in differing}
                if not client.dry_run:
                    _store(client, key, secrets.get(key), entries)
                written[f"Secret {'/'.join(key)}"] = differing
        if api_service and wanted.ca_bundle:
            set_ca_bundle(client, api_service, wanted.ca_bundle)
            written[title(api_service)] = ["caBundle"]
        return wanted.warnings

    return write_conditionally(read(), read, attempt)


def _differing(secret: Secret | None, entries: dict[str, bytes]) -> list[str]:
    held = secret_data(secret)
    return [name for name, content in entries.items() if held.get(name, b"") != content]


def _store(client: Client, key: Key, secret: Secret | None, entries: dict[str, bytes]) -> None:
    """The write is conditional, so that two runs at once cannot mix their authorities."""
    data = {name: base64.b64encode(content).decode() or None for name, content in entries.items()}
    labels = {PART_LABEL: "certificates", "app.kubernetes.io/part-of": "muster"}
    if secret is None:
        body = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": key[1], "labels": labels},
            "type": "kubernetes.io/tls" if "tls.key" in data else "Opaque",
            "data": {name: text for name, text in data.items() if text},
        }
        client.create(SECRETS, key[0], body)
    else:
        # Someone else may have made the list of issuers. We only add to it, and do not label it as ours.
        metadata = {} if key[1] == CLIENT_CA_SECRET else {"labels": labels}
        client.patch(SECRETS, *key, conditional(secret, {"metadata": metadata, "data": data}))
