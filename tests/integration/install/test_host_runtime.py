"""The control_plane role, on a sandbox that `up` starts without a control plane."""

import base64
import json
import re
import socket
import ssl
import subprocess
from functools import partial

import pytest
import urllib3
from cryptography.x509 import load_der_x509_certificate

from ansible_collections.muster.agones.plugins.module_utils._host.processes import end, identity
from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._install.certificates.cert_manager import CERTIFICATES
from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    API_SERVICES,
    CLUSTER_ROLES,
    CRDS,
    secret_data,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATIONS,
    NAMESPACES,
    SECRETS,
)
from muster.sandbox.ports import claim_port
from tests.support.allocators import Pki
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import SANDBOX, Sandbox
from tests.support.install.issuers import install_certificate_crd, issued, play_cert_manager, repeating, secret
from tests.support.install.playbooks import Operator, playbook
from tests.support.modules import run_module
from tests.support.waiting import eventually

SYSTEM = "muster-system"


def muster_sandbox(*argv):
    return subprocess.run([*SANDBOX, *map(str, argv)], capture_output=True, text=True, check=False)


def matchmaker(api, folder):
    """A TLS context with the client pair as it is now."""
    data = secret_data(api.get(SECRETS, "default", "allocator-client.default"))
    (folder / "pair.pem").write_bytes(data["tls.crt"] + data["tls.key"])
    context = ssl.create_default_context(cadata=data["ca.crt"].decode())
    context.load_cert_chain(folder / "pair.pem")
    return context


def is_admitted(context, port):
    http = urllib3.PoolManager(ssl_context=context, retries=False)
    try:
        reply = http.request("POST", f"https://127.0.0.1:{port}/gameserverallocation", json={"namespace": "default"})
    except (urllib3.exceptions.HTTPError, ssl.SSLError):
        return False
    assert reply.status == 429, reply.data
    return True


def served_certificate(context, port):
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname="localhost") as tls:
        return tls.getpeercert(binary_form=True)


def assert_no_secret_in(output, api):
    for value in (value for each in api.list(SECRETS, None) for value in secret_data(each).values()):
        if len(value) > 100:
            assert value[40:80].decode() not in output
            assert base64.b64encode(value)[60:100].decode() not in output


def calls(api, port, *matchmakers):
    def through_the_api():
        assert api.create(ALLOCATIONS, "default", {"spec": {}})["status"]["state"] == "UnAllocated"

    def directly(context):
        assert is_admitted(context, port)

    return [through_the_api, *(partial(directly, each) for each in matchmakers)]


def change_issuers(api, operator, another_round, served):
    """From generated certificates to cert-manager's, and on to Secrets that someone else keeps."""

    def issuer_served():
        return load_der_x509_certificate(served()).issuer.rfc4514_string()

    def api_service():
        return api.get(API_SERVICES, None, "v1.allocation.agones.dev")

    def everything():
        return {name_of(each): each["metadata"]["resourceVersion"] for each in api.list(SECRETS, SYSTEM)}

    company, other, reference = x509.authority("company"), x509.authority("other"), {"name": "company"}
    output = operator.fails("install", certificate_issuer=reference)
    assert ("does not have its CRD certificates.cert-manager.io" in output, "changed=0" in output) == (True, True)

    install_certificate_crd(api)
    with repeating(lambda: play_cert_manager(api, {"company": company})):
        options = {"namespace": SYSTEM, "server_names": ["localhost"], "wait_timeout": 2, "issuer": {"name": "absent"}}
        options |= {"issued": {"allocator-tls": "never"}, "kept": {"allocator-client-ca": "nobody"}}
        waited = run_module("internal_certificates", options, operator.sandbox.kubeconfig)["msg"]
        assert "muster-system/never does not exist. cert-manager says: Referenced issuer does not exist" in waited
        assert "muster-system/nobody does not exist" in waited

        operator.succeeds("install", "-vvv", certificate_issuer=reference)
        assert_no_secret_in(operator.output, api)
        assert len(api.list(CERTIFICATES, SYSTEM)) == 2
        eventually(lambda: base64.b64decode(api_service()["spec"]["caBundle"]) == company.pem)
        another_round()
        assert issuer_served() == "CN=company"
        assert operator.succeeds("install", "--check", certificate_issuer=reference) == 0, operator.output

        for name, host in (("ours", "127.0.0.1"), ("ours-api", f"muster-allocation-api.{SYSTEM}.svc")):
            api.create(SECRETS, SYSTEM, secret(name, issued(other, [host, "localhost"])))
        before = everything()
        operator.succeeds("install", tls_secret="ours", api_tls_secret="ours-api")
    assert issuer_served() == "CN=other"
    assert not annotations_of(api_service())
    assert not api.list(CERTIFICATES, SYSTEM)
    assert not api.list(SECRETS, SYSTEM, labels="muster/part=issued")
    assert all(everything()[name] == before[name] for name in ("ours", "ours-api"))


@pytest.fixture
def empty(tmp_path):
    path = tmp_path / "sandbox"
    try:
        up = muster_sandbox("up", "--dir", path, "--no-install", "--node-count", 1)
        assert up.returncode == 0, up.stderr
        assert f"export KUBECONFIG={path}/kubeconfig" in up.stdout
        yield Sandbox(path)
    finally:
        muster_sandbox("down", "--dir", path)


@pytest.mark.cluster
@pytest.mark.timeout(600)
def test_from_an_empty_cluster_to_down(empty, tmp_path):
    api, services = Api(empty.kubeconfig), empty.services
    [allocator] = json.loads(empty.role_variables.read_text())["control_plane_host_allocators"]
    port, ping = allocator["http_port"], {name: claim_port() for name in ("http_port", "udp_port", "health_port")}
    operator = Operator(empty, allocator_security="mtls", host_pings=[ping])

    def pids():
        return {name: services.pid(name) for name in services.names()}

    assert operator.succeeds("install", "--check") == 5
    assert "+  name: gameservers.agones.dev" in operator.output
    assert not api.list(CRDS, None)
    assert not api.get(NAMESPACES, None, "muster-system")
    assert not services.folder.exists()

    assert operator.succeeds("install", "-vvv") == 5
    assert_no_secret_in(operator.output, api)
    first = pids()
    assert list(first) == ["allocator-1", "controller-1", "ping-1"]
    assert {path.stat().st_mode & 0o077 for path in (services.folder / "secrets").rglob("*")} == {0}
    assert muster_sandbox("status", "--dir", empty.path).returncode == 0
    assert "already holds a sandbox" in muster_sandbox("up", "--dir", empty.path).stderr
    assert urllib3.request("GET", f"http://127.0.0.1:{ping['http_port']}").data == b"ok"
    earlier = matchmaker(api, tmp_path)
    assert is_admitted(earlier, port)
    assert not is_admitted(ssl.create_default_context(cadata=earlier.get_ca_certs(binary_form=True)[0]), port)

    # A right that someone added goes. Only the service whose settings changed restarts: not for new certificates.
    rules = api.get(CLUSTER_ROLES, None, "muster-allocator")["rules"]
    extra = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}
    api.patch(CLUSTER_ROLES, None, "muster-allocator", {"rules": [*rules, extra]})
    certificate = served_certificate(earlier, port)
    operator.variables |= {"sidecar_image": "example.com/muster:2", "certificate_generation": 2}
    with repeating(*calls(api, port, earlier)):
        assert operator.succeeds("install", "-vvv") == 4
    assert_no_secret_in(operator.output, api)
    assert api.get(CLUSTER_ROLES, None, "muster-allocator")["rules"] == rules
    second = pids()
    assert second["allocator-1"] == first["allocator-1"]
    assert second["controller-1"] not in (None, first["controller-1"])
    eventually(lambda: served_certificate(earlier, port) != certificate)
    assert is_admitted(earlier, port)
    assert is_admitted(matchmaker(api, tmp_path), port)
    assert api.create(ALLOCATIONS, "default", {"spec": {}})["status"]["state"] == "UnAllocated"
    assert operator.succeeds("install", "--check") == 0, operator.output

    with repeating(*calls(api, port, earlier)) as another_round:
        change_issuers(api, operator, another_round, lambda: served_certificate(earlier, port))
    assert pids() == second

    pki = Pki(tmp_path / "own")
    cert, key, issuer = ((pki.folder / name).read_text() for name in ("server.crt", "server.key", "ca.crt"))
    operator.variables |= {"tls_cert": cert, "tls_key": key, "tls_ca": issuer, "client_cas": [issuer]}
    with repeating(*calls(api, port)):
        operator.succeeds("install", "-vvv", client_pairs=False)
    assert_no_secret_in(operator.output, api)
    eventually(lambda: is_admitted(pki.context(pki), port))
    earlier.load_verify_locations(cadata=issuer)
    assert not is_admitted(earlier, port)

    services.stop("allocator-1", grace_seconds=0)
    status = muster_sandbox("status", "--dir", empty.path)
    assert status.returncode == 1
    assert re.search(r"allocator-1 +stopped", status.stdout)

    assert operator.succeeds("install", host_state="stopped") == 2
    assert not identity(second["controller-1"])
    assert not pids()
    assert not api.get(API_SERVICES, None, "v1.allocation.agones.dev")
    assert not list(services.folder.rglob("*.key"))

    # `down` needs no supervisor.
    cluster = [empty.cluster.pid(name) for name in empty.cluster.names()]
    end(empty.state.supervisor_pid, empty.state.supervisor_identity, 0)
    assert all(map(identity, cluster))
    assert muster_sandbox("down", "--dir", empty.path).returncode == 0
    assert not any(map(identity, cluster))
    assert not empty.path.exists()


def test_bad_settings_are_all_named_before_a_cluster_is_needed(tmp_path):
    output, changed = playbook(
        "install",
        control_plane_image="not an image",
        control_plane_allocator_replicas=0,
        control_plane_kubeconfig=str(tmp_path / "absent"),
        control_plane_game_namespaces=["default", "Not Valid"],
        control_plane_port_ranges={"default": [8000, 7000], "voice": "9000-9100"},
        control_plane_host_controllers=[{"health_port": 8120}],
    )
    assert changed is None
    assert 'control_plane_game_namespaces: "Not Valid"' in output
    assert "control_plane_port_ranges.default: must be [MIN, MAX]" in output
    assert "control_plane_port_ranges.voice: must be [MIN, MAX]" in output
    assert "port 8120 must be from 1 to 65535 and used once" in output
    assert "control_plane_image: must name an image" in output
    assert "control_plane_allocator_replicas: must be from 1 to 100" in output
    assert "Check the cluster" not in output


def test_the_role_invents_no_image(tmp_path):
    output, changed = playbook("install", control_plane_kubeconfig=str(tmp_path / "absent"))
    assert changed is None
    assert "missing required arguments: control_plane_image" in output
