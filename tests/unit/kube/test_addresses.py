"""Addresses of both IP families: how they are written, and which ones a port listens on."""

import errno
import socket
from contextlib import ExitStack

import pytest

from ansible_collections.muster.agones.plugins.module_utils._connection import service_account
from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import with_default_port
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.nodes import public_address
from muster.sandbox.ports import claim_port
from muster.service.accepting import bind
from muster.service.runtime import StartError


@pytest.fixture
def bound():
    with ExitStack() as stack:
        yield lambda *arguments: [stack.enter_context(each) for each in bind(*arguments)]


def reached_on(sockets):
    """The loopback addresses on which their port takes a connection."""
    reached = []
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        with socket.socket(family) as client:
            reached += [] if client.connect_ex((host, sockets[0].getsockname()[1])) else [host]
    return reached


@pytest.mark.parametrize(
    ("address", "hosts", "reached"),
    [
        ("::", ["::"], ["127.0.0.1", "::1"]),
        ("", ["::"], ["127.0.0.1", "::1"]),
        ("localhost", ["127.0.0.1", "::1"], ["127.0.0.1", "::1"]),
        ("0.0.0.0", ["0.0.0.0"], ["127.0.0.1"]),
        ("::1", ["::1"], ["::1"]),
    ],
)
def test_what_an_address_listens_on(bound, address, hosts, reached):
    sockets = bound(address, claim_port())
    assert ([each.getsockname()[0] for each in sockets], reached_on(sockets)) == (hosts, reached)


@pytest.mark.parametrize(("address", "host"), [("::", "0.0.0.0"), ("localhost", "127.0.0.1")])
def test_a_kernel_without_ipv6_gets_ipv4(bound, monkeypatch, address, host):
    class OnlyIpv4(socket.socket):
        def __init__(self, family, *more):
            if family == socket.AF_INET6:
                raise OSError(errno.EAFNOSUPPORT, "Address family not supported by protocol")
            super().__init__(family, *more)

    monkeypatch.setattr(socket, "socket", OnlyIpv4)
    assert [each.getsockname()[0] for each in bound(address, 0)] == [host]
    with pytest.raises(StartError, match=r"cannot listen on \[::1\]:0: Address family not supported"):
        bound("::1", 0)


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_port_that_is_taken_in_one_family_is_refused_and_left_free_in_the_other(bound, kind):
    port = claim_port()
    bound("::1", port, kind)
    with pytest.raises(StartError, match=f"localhost:{port}: Address already in use"):
        bound("localhost", port, kind)
    assert bound("127.0.0.1", port, kind)


@pytest.mark.parametrize(
    ("endpoint", "whole"),
    [
        ("example.com", "example.com:443"),
        ("192.0.2.1", "192.0.2.1:443"),
        ("192.0.2.1:8443", "192.0.2.1:8443"),
        ("[2001:db8::1]", "[2001:db8::1]:443"),
        ("[2001:db8::1]:8443", "[2001:db8::1]:8443"),
        ("2001:db8::1", "[2001:db8::1]:443"),
    ],
)
def test_another_cluster_s_endpoint(endpoint, whole):
    assert with_default_port(endpoint, 443) == whole


def test_a_pod_of_an_ipv6_cluster_finds_the_api_server(tmp_path, monkeypatch):
    for name in ("token", "namespace", "ca.crt"):
        (tmp_path / name).write_text("text")
    monkeypatch.setattr(service_account, "_FOLDER", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "2001:db8::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    assert service_account.pod_connection().url == "https://[2001:db8::1]:443"


@pytest.mark.parametrize(
    ("addresses", "chosen"),
    [
        ([("InternalIP", "2001:db8::1"), ("InternalIP", "192.0.2.1")], "2001:db8::1"),
        ([("InternalIP", "192.0.2.1"), ("InternalIP", "2001:db8::1")], "192.0.2.1"),
        ([("InternalIP", "192.0.2.1"), ("ExternalIP", "2001:db8::1")], "2001:db8::1"),
    ],
)
def test_players_get_a_dual_stack_node_s_first_address_of_the_best_type(addresses, chosen):
    assert (
        public_address({"status": {"addresses": [{"type": kind, "address": at} for kind, at in addresses]}}) == chosen
    )
