"""The control_plane role, on a sandbox that `up` starts without a control plane."""

import base64
import json
import re
import socket
import ssl
import subprocess

import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._host.processes import end, identity
from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    API_SERVICES,
    CLUSTER_ROLES,
    CRDS,
    secret_data,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATIONS,
    NAMESPACES,
    SECRETS,
)
from muster.sandbox.ports import claim_port
from tests.support.allocators import Pki
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import SANDBOX, Sandbox
from tests.support.install.playbooks import Operator, playbook
from tests.support.waiting import eventually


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
    for value in (value for secret in api.list(SECRETS, None) for value in secret_data(secret).values()):
        if len(value) > 100:
            assert value[40:80].decode() not in output
            assert base64.b64encode(value)[60:100].decode() not in output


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

    assert operator.succeeds("install", "--check") == 4
    assert "+  name: gameservers.agones.dev" in operator.output
    assert not api.list(CRDS, None)
    assert not api.get(NAMESPACES, None, "muster-system")
    assert not services.folder.exists()

    assert operator.succeeds("install", "-vvv") == 4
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

    pki = Pki(tmp_path / "own")
    cert, key, issuer = ((pki.folder / name).read_text() for name in ("server.crt", "server.key", "ca.crt"))
    operator.variables |= {"tls_cert": cert, "tls_key": key, "tls_ca": issuer, "client_cas": [issuer]}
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
