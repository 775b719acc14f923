"""Private. Reads the control plane's certificate Secrets, and writes those that must change."""

from __future__ import annotations

import base64
from datetime import UTC, datetime, timedelta
from typing import TypedDict

from .._kube.client import Client
from .._kube.writes import write_conditionally
from .._rules.install.objects import CLIENT_CA_SECRET, PART_LABEL, secret_data
from .._rules.kube.objects import Key, labels_of
from .._rules.kube.patches import conditional
from .._rules.kube.resources import SECRETS
from .._rules.kube.shapes import Secret
from .._tasks.results import Result, titled_diff
from .._tasks.runner import Module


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
    generation: int
    renew_days: int
    overlap_days: int
    validate_only: bool


class CertificateResult(Result):
    written: list[str]


def keep_certificates(module: Module[CertificateOptions], client: Client) -> CertificateResult:
    # This import needs `cryptography`. Inside the task, a missing package gives a message and not a traceback.
    from . import certificates

    params, now = module.params, datetime.now(UTC)
    wishes = certificates.Wishes(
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
    )
    certificates.check(wishes, now)
    written: dict[str, list[str]] = {}
    sent: dict[Key, dict[str, bytes]] = {}

    def read() -> dict[Key, Secret]:
        return {key: found for key in wishes.keys if (found := client.get(SECRETS, *key))}

    def converge(found: dict[Key, Secret] | None, maybe_written: bool) -> None:
        secrets = found or {}
        for key, entries in sent.items() if maybe_written else ():
            if not _differing(secrets.get(key), entries):
                written[f"Secret {'/'.join(key)}"] = list(entries)
        stored = {
            key: certificates.Stored(secret_data(secret), PART_LABEL in labels_of(secret))
            for key, secret in secrets.items()
        }
        wanted = certificates.plan(stored, wishes, now)
        for key, entries in wanted.items():
            if differing := _differing(secrets.get(key), entries):
                sent[key] = {name: entries[name] for name in differing}
                if not client.dry_run:
                    _store(client, key, secrets.get(key), entries)
                written[f"Secret {'/'.join(key)}"] = differing
        for key, data in ({key: each.data for key, each in stored.items()} | wanted).items():
            if (ends := certificates.expiry(data)) and ends < now + wishes.renew_before:
                module.warn(f"The certificate in Secret {'/'.join(key)} ends on {ends:%F}, and is yours to renew.")

    if not params["validate_only"]:
        write_conditionally(read(), read, converge)
    diff = [titled_diff(name, {}, dict.fromkeys(entries, "(new, hidden)")) for name, entries in written.items()]
    return {"changed": bool(written), "written": list(written), "diff": diff}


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
