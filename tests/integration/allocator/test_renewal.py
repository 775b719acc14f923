"""Certificates change under two running allocators, one Secret and one replica at a time, while calls go on."""

import ssl
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from ansible_collections.muster.agones.plugins.module_utils._connection import chains
from ansible_collections.muster.agones.plugins.module_utils._connection.tls import load_identity
from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.plan import Stored, plan
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.wishes import Wishes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATIONS
from tests.support.allocators import allocator
from tests.support.install.issuers import issued, project, repeating
from tests.support.services import free_port
from tests.support.waiting import eventually

DAY = timedelta(days=1)
WISHES = Wishes(
    "system",
    renew_before=30 * DAY,
    overlap=30 * DAY,
    api_names=["127.0.0.1"],
    server_names=["127.0.0.1"],
    authenticates_clients=True,
    client_namespaces=["games"],
)
CLIENT, API = ("games", "allocator-client.default"), ("system", "muster-allocation-api-tls")
USES = {"allocator-tls": "server", "allocator-client-ca": "client_issuer", "muster-allocation-api-tls": "api_server"}


def run(before, now, **wishes):
    stored = {key: Stored(data, True) for key, data in before.items()}
    return before | plan(stored, replace(WISHES, **wishes), now).secrets


def strict(issuers, chain, key):
    context = ssl.create_default_context(cadata=issuers.decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    load_identity(context, chain, key)
    return context


def expiries(replica):
    text = urllib3.request("GET", f"http://127.0.0.1:{replica.health_port}/metrics").data.decode()
    return {
        (sample.labels["use"], sample.labels["subject"]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if family.name == "muster_allocator_certificate_expiry_timestamp_seconds"
    }


def test_no_call_fails_while_certificates_and_their_authority_are_replaced(sandbox, namespace, tmp_path):
    now, company = datetime.now(UTC), x509.authority("company")
    theirs = issued(company, ["127.0.0.1"], now + 90 * DAY)
    supplied = {"supplied_cert": theirs["tls.crt"], "supplied_key": theirs["tls.key"], "supplied_ca": company.pem}
    first = run({}, now - 340 * DAY)
    renewed = run(first, now - 2 * DAY)
    replaced = run(renewed, now - DAY, generation=2)
    changed_issuer = run(replaced, now, **supplied)
    front_proxy = [(sandbox.credentials / f"front-proxy.{end}").read_bytes() for end in ("crt", "key")]
    callers = {}

    def publish(secrets):
        """The callers see a change at once, long before any Pod does. One matchmaker never sees it."""
        callers["prompt"] = strict(*(secrets[CLIENT][entry] for entry in ("ca.crt", "tls.crt", "tls.key")))
        callers["api"] = strict(secrets[API]["ca.crt"], *front_proxy)
        callers.setdefault("late", callers["prompt"])

    def call(caller, url, body, status):
        with urllib3.PoolManager(ssl_context=callers[caller], retries=False) as http:
            reply = http.request("POST", url, json=body)
        assert reply.status == status, reply.data

    def is_loaded(replica, use, entries):
        certificate = chains.read(entries.get("tls.crt") or entries["muster.crt"])[0]
        shown = expiries(replica).get((use, certificate.subject.rfc4514_string()))
        return shown == certificate.not_valid_after_utc.timestamp()

    publish(first)
    with ExitStack() as stack:
        replicas, calls = {}, []
        for folder in (tmp_path / "leader", tmp_path / "follower"):
            for name in USES:
                project(folder / name, first["system", name])
            port = free_port()
            flags = [f"--api-port={port}", f"--client-ca={folder}/allocator-client-ca"]
            for prefix, name in (("--tls", "allocator-tls"), ("--api-tls", "muster-allocation-api-tls")):
                flags += [f"{prefix}-cert={folder}/{name}/tls.crt", f"{prefix}-key={folder}/{name}/tls.key"]
            replicas[folder] = stack.enter_context(allocator(sandbox, *flags, group=namespace))
            url = f"{replicas[folder].url}/gameserverallocation"
            calls += [partial(call, who, url, {"namespace": namespace}, 429) for who in ("prompt", "late")]
            calls += [partial(call, "api", f"https://127.0.0.1:{port}{ALLOCATIONS.path(namespace)}", {"spec": {}}, 201)]
        with repeating(*calls, pause=0.01) as another_round:
            for secrets in (renewed, replaced, changed_issuer):
                publish(secrets)
                another_round()
                # The two kubelets swap the Secrets in opposite orders.
                for names in zip(USES, reversed(USES), strict=True):
                    for (folder, replica), name in zip(replicas.items(), names, strict=True):
                        project(folder / name, secrets["system", name])
                        eventually(partial(is_loaded, replica, USES[name], secrets["system", name]))
                        another_round()
        shown = expiries(replicas[tmp_path / "leader"])
    assert {use for use, _ in shown} == {*USES.values(), "api_client_issuer", "retiring"}
    soon = (now + 31 * DAY).timestamp()
    assert {use for (use, _), end in shown.items() if end < soon} == {"retiring"}
