"""Plays those who stand between the role and a running allocator: another issuer, cert-manager, and the kubelet."""

import base64
import secrets
import shutil
import threading
from contextlib import contextmanager, suppress

from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.cert_manager import CERTIFICATES
from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    API_SERVICE_NAME,
    API_SERVICES,
    CRDS,
    condition,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ConflictError, NotFoundError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import SECRETS
from tests.support.waiting import eventually


def issued(issuer, hosts, until=None):
    """The entries of a Secret as cert-manager fills it."""
    pair = x509.issue(issuer, "issued", hosts, until)
    return {"tls.crt": pair.pem, "tls.key": pair.key_pem, "ca.crt": issuer.pem}


def secret(name, entries, **metadata):
    data = {entry: base64.b64encode(content).decode() for entry, content in entries.items()}
    return {"metadata": {"name": name} | metadata, "data": data}


def project(folder, entries):
    """Fills a Secret's volume as a kubelet does: a new hidden folder, one swap of a link, and then the clearing up."""
    new, link = folder / f"..{secrets.token_hex(4)}", folder / "..data"
    new.mkdir(parents=True)
    entries = {name: content for name, content in entries.items() if content}
    for name, content in entries.items():
        (new / name).write_bytes(content)
    old = link.resolve() if link.exists() else None
    (folder / "..data_tmp").symlink_to(new.name)
    (folder / "..data_tmp").replace(link)
    shown = {each.name for each in folder.iterdir() if not each.name.startswith("..")}
    for name in set(entries) - shown:
        (folder / name).symlink_to(f"..data/{name}")
    for name in shown - set(entries):
        (folder / name).unlink()
    if old:
        shutil.rmtree(old)


@contextmanager
def repeating(*calls, pause=0.1):
    """Makes the calls again and again. Yields a function that waits for one more whole round. None may raise."""
    stop, rounds, failures = threading.Event(), [0], []

    def repeat():
        while not stop.wait(pause):
            for call in calls:
                try:
                    call()
                except Exception as error:  # noqa: BLE001 - the test's own thread reports it
                    failures.append(repr(error))
            rounds[0] += 1

    def another_round():
        target = rounds[0] + 2
        eventually(lambda: rounds[0] >= target, 60, interval=0.01)
        assert not failures, failures[:5]

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield another_round
        another_round()
    finally:
        stop.set()
        thread.join()


def install_certificate_crd(api):
    """The fields of cert-manager.io/v1 that the role uses. The API server refuses any other."""

    def fields(**properties):
        return {"type": "object", "properties": properties}

    text = {"type": "string"}
    texts = {"type": "array", "items": text}
    spec = fields(
        secretName=text,
        secretTemplate=fields(labels={"type": "object", "additionalProperties": text}),
        issuerRef=fields(name=text, kind=text, group=text),
        commonName=text,
        dnsNames=texts,
        ipAddresses=texts,
        usages=texts,
        privateKey=fields(rotationPolicy=text),
    ) | {"required": ["secretName", "issuerRef"]}
    schema = fields(spec=spec, status={"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": CERTIFICATES.kind, "plural": CERTIFICATES.plural}
    definition = {"group": "cert-manager.io", "scope": "Namespaced", "names": names, "versions": [version]}
    api.create(CRDS, None, {"metadata": {"name": "certificates.cert-manager.io"}, "spec": definition})
    eventually(lambda: condition(api.get(CRDS, None, "certificates.cert-manager.io"), "Established").get("status"))


def play_cert_manager(api, issuers):
    """One pass of its controller, and of a CA injector that replaces the bundle. `issuers` are by name."""
    for certificate in api.list(CERTIFICATES, None):
        (namespace, name), spec = key_of(certificate), certificate["spec"]
        if (issuer := issuers.get(spec["issuerRef"]["name"])) is None:
            waiting = {"type": "Ready", "status": "False", "message": "Referenced issuer does not exist"}
            with suppress(NotFoundError):
                api.patch(CERTIFICATES, namespace, name, {"status": {"conditions": [waiting]}})
            continue
        # The role deletes a Certificate and then its Secret, perhaps since our list.
        if not api.get(SECRETS, namespace, spec["secretName"]) and api.get(CERTIFICATES, namespace, name):
            entries = issued(issuer, [*spec["dnsNames"], *spec.get("ipAddresses", ())])
            api.create(SECRETS, namespace, secret(spec["secretName"], entries, **spec["secretTemplate"]))
        target = api.get(API_SERVICES, None, API_SERVICE_NAME)
        if target and annotations_of(target).get("cert-manager.io/inject-ca-from") == f"{namespace}/{name}":
            injection = {"spec": {"caBundle": base64.b64encode(issuer.pem).decode()}}
            with suppress(ConflictError):
                api.patch(API_SERVICES, None, API_SERVICE_NAME, conditional(target, injection))
