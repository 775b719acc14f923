import base64
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.certificates import diagnose_secret
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.control_planes import (
    ControlPlane,
    identify,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.findings import Survey, diagnose_allocator
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.namespaces import diagnose_namespace
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.nodes import diagnose_empty_nodes
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.templates import new_server, new_set
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import parse_timestamp, timestamp
from ansible_collections.muster.agones.plugins.module_utils._tasks.diagnosis.certificates import expiries
from tests.support.fleets import fleet
from tests.support.objects import a_node, server, stored

CREATED = parse_timestamp("2026-01-01T00:00:00Z")
DAY = 86400


def checks(seconds_later, **parts):
    return [each.check for each in diagnose_namespace(Survey("games", **parts), CREATED + seconds_later, 300)]


@pytest.mark.parametrize(
    ("subject", "early", "late"),
    [
        (server("a"), False, False),
        (server("a", "Allocated"), False, False),
        (server("a", "Scheduled"), False, True),
        (server("a", "Error"), True, True),
        (server("a", "RequestReady", metadata={"annotations": {"agones.dev/last-allocated": "x"}}), False, False),
        (server("a", "Shutdown", metadata={"deletionTimestamp": timestamp(CREATED)}), False, True),
    ],
)
def test_slow_becomes_stuck(subject, early, late):
    assert [bool(checks(seconds, servers=[subject])) for seconds in (299, 400)] == [early, late]


def test_a_rollout_is_stalled_once_nothing_has_turned_ready_for_long():
    rolling = stored(fleet(image="arena:2"))
    old, new = stored(new_set(rolling | {"spec": fleet(image="arena:1")["spec"]}, 1)), stored(new_set(rolling, 1))

    def ready(server_set, at):
        return merged(stored(new_server(server_set), creationTimestamp=timestamp(at)), {"status": {"state": "Ready"}})

    parts = {"fleets": [rolling], "sets": [old, new]}
    assert checks(100, servers=[ready(old, CREATED)], **parts) == []
    assert checks(400, servers=[ready(old, CREATED)], **parts) == ["stalled_rollouts"]
    assert checks(400, servers=[ready(old, CREATED), ready(new, CREATED + 350)], **parts) == []


@pytest.mark.parametrize(("used", "severities"), [("8Gi", []), ("9500Mi", ["warning"]), ("10Gi", ["error"])])
def test_quotas(used, severities):
    status = {"hard": {"requests.memory": "10Gi", "secrets": "1"}, "used": {"requests.memory": used, "secrets": "1"}}
    survey = Survey("games", quotas=[stored({"metadata": {}, "status": status})])
    assert [each.severity for each in diagnose_namespace(survey, CREATED, 300)] == severities


def certificate(ends):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    dates = (datetime(1990, 1, 1, tzinfo=UTC), datetime.fromtimestamp(ends, UTC))
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM)


def test_expiry_is_read_in_both_of_its_encodings():
    dates = [parse_timestamp(f"{year}-02-03T04:05:06Z") for year in (1999, 2049, 2050)]
    assert expiries(b"".join(map(certificate, dates))) == dates


def test_a_file_without_certificates_has_no_expiry():
    assert expiries(b"") == expiries(b"-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n") == []


def test_a_chain_counts_for_its_leaf_and_a_bundle_for_its_newest_issuer():
    soon, far, past = (certificate(CREATED + days * DAY) for days in (29, 300, -1))
    damaged = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"
    files = {"tls.crt": soon + far, "ca.crt": past + far, "old.pem": past, "bad.crt": damaged, "tls.key": past}
    secret = stored({"metadata": {}, "data": {name: base64.b64encode(text) for name, text in files.items()}})
    found = {each.subject.rpartition(" ")[2]: each.severity for each in diagnose_secret(secret, CREATED, 30, expiries)}
    assert found == {"tls.crt": "warning", "old.pem": "error", "bad.crt": "error"}


def test_which_control_plane():
    ours = {"metadata": {"labels": {"app.kubernetes.io/part-of": "muster"}}}
    theirs = {"metadata": {"labels": {"chart": "agones-1.59.0"}}}
    spec = {"holderIdentity": "x", "renewTime": timestamp(CREATED)}
    lease = stored({"metadata": {"annotations": {"muster/version": "9"}}, "spec": spec})
    pod = {"spec": {"containers": [{"image": "example.com:5000/controller:1.60.0@sha256:00"}]}}
    deployment = stored({"metadata": {}, "spec": {"template": pod}, "status": {"availableReplicas": 1}})
    assert identify(None, [], [], CREATED) == ControlPlane(None)
    assert identify(ours, [lease], [deployment], CREATED) == ControlPlane("muster", "9", "games", True)
    assert [identify(ours, leases, [], CREATED + 61).running for leases in ([lease], [], None)] == [False, False, None]
    assert identify(theirs, [], [deployment], CREATED) == ControlPlane("agones", "1.60.0", "games", True)
    assert identify(ours, [], [deployment], CREATED).name == "agones"
    assert identify(theirs, None, None, CREATED) == ControlPlane("agones", "1.59.0")


@pytest.mark.parametrize(
    ("subject", "found"),
    [
        (server("a", metadata={"musterUnreadable": "too deep"}), ["set_aside"]),
        (server("a", metadata={"annotations": {"muster/set-aside": "it crashed"}}), ["set_aside"]),
        (server("a", "Allocated", labels={"muster/address-changed": "true"}), ["changed_addresses"]),
        (server("a", "Allocated", labels={"muster/undelivered": "true"}), ["undelivered"]),
        (server("a", "Ready", labels={"muster/undelivered": "true"}), []),
    ],
)
def test_marked_servers_are_found(subject, found):
    assert checks(0, servers=[subject]) == found


@pytest.mark.parametrize(
    ("nodes", "severities"),
    [
        (None, []),
        ({"node-a": a_node()}, []),
        ({}, ["error"]),
        ({"node-a": a_node(ready="Unknown")}, ["error"]),
        ({"node-a": a_node(taints=[{"key": "gpu", "effect": "NoSchedule"}])}, ["error"]),
        ({"node-a": a_node(unschedulable=True)}, ["warning"]),
    ],
)
def test_ready_servers_on_a_node_that_may_get_no_match_are_found(nodes, severities):
    survey = Survey("games", servers=[server("a"), server("b"), server("match", "Allocated")], nodes=nodes)
    findings = list(diagnose_namespace(survey, CREATED, 300))
    assert [each.severity for each in findings] == severities
    assert all((each.subject, each.problem[-6:]) == ("Node node-a", ": a, b") for each in findings)


@pytest.mark.parametrize(("seconds_later", "is_there", "found"), [(60, True, 1), (400, True, 0), (60, False, 0)])
def test_a_recent_refusal_is_found_once_while_its_object_exists(seconds_later, is_there, found):
    refused = server("a")
    subject = {"kind": "GameServer", "name": "a", "uid": refused["metadata"]["uid"]}
    event = {"metadata": {"creationTimestamp": timestamp(CREATED)}, "involvedObject": subject, "message": "no"}
    assert checks(seconds_later, servers=[refused] * is_there, refusals=[event, event]) == ["refused_writes"] * found


def test_a_node_that_is_not_ready_is_found_after_its_idle_servers_have_left():
    nodes = {
        "node-a": a_node(ready="Unknown"),
        "empty": stored(a_node("empty", ready="False")),
        "joining": stored(a_node("joining", ready="False"), creationTimestamp=timestamp(CREATED + 1)),
        "leaving": stored(a_node("leaving", ready="False", unschedulable=True)),
        "fine": stored(a_node("fine")),
    }
    survey = Survey("games", servers=[server("match", "Allocated")], nodes=nodes)
    findings = [*diagnose_namespace(survey, CREATED, 300), *diagnose_empty_nodes([survey], CREATED)]
    assert [(each.severity, each.subject, each.problem.rpartition(": ")[2]) for each in findings] == [
        ("warning", "Node node-a", "match"),
        ("warning", "Cluster", "empty"),
    ]


def test_a_silent_allocator_is_found_but_not_one_that_is_handing_over():
    lease = stored({"metadata": {}, "spec": {"holderIdentity": "", "renewTime": timestamp(CREATED)}})
    assert [len(list(diagnose_allocator([lease], CREATED + later))) for later in (5, 61)] == [0, 1]
