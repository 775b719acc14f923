import socket
import subprocess
import sys
import urllib.request
from collections import Counter
from types import SimpleNamespace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._host.services import answers
from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from muster.ping.echo import Echo
from tests.support.services import free_port
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("flags", "hosts"),
    [([], ["127.0.0.1"]), (["--address=::1"], ["::1"]), (["--address=localhost"], ["127.0.0.1", "::1"])],
)
def test_the_service_answers_http_and_echoes_udp(flags, hosts):
    port, health = free_port(), free_port()
    argv = [
        sys.executable,
        "-m",
        "muster",
        "ping",
        f"--http-port={port}",
        f"--udp-port={port}",
        f"--health-port={health}",
        *flags,
    ]
    with subprocess.Popen(argv) as process:
        try:
            eventually(lambda: all(answers(host, health) for host in hosts), 60)
            for host in hosts:
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                assert direct.open(f"http://{host_and_port(host, port)}/").read() == b"ok"
                with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as udp:
                    udp.settimeout(30)
                    udp.sendto(b"probe 1", (host, port))
                    assert udp.recv(100) == b"probe 1"
        finally:
            process.terminate()
    assert process.returncode == 0


def test_echoes_are_rationed_by_sender_and_size():
    sent, now = [], [0.0]
    echo = Echo(2, lambda: now[0])
    echo.connection_made(SimpleNamespace(sendto=lambda data, _: sent.append(data)))
    for host, data in [("a", b"1"), ("a", b"2"), ("a", b"3"), ("b", b"x" * 1025), ("b", b"4")]:
        echo.datagram_received(data, (host, 0))
    now[0] = 1.0
    echo.datagram_received(b"5", ("a", 0))
    assert sent == [b"1", b"2", b"4", b"5"]


def test_players_behind_one_address_each_get_their_echoes_under_caps_for_the_address_and_for_all():
    sent = Counter()
    echo = Echo(20, lambda: 0)
    echo.connection_made(SimpleNamespace(sendto=lambda _, sender: sent.update([sender[0]])))
    for host, ports in [("nat", 50), ("flooder", 500), *((f"host-{number}", 100) for number in range(30))]:
        for port in range(ports * 21):
            echo.datagram_received(b"x", (host, port % ports))
    assert (sent["nat"], sent["flooder"], sent.total()) == (1000, 2000, 50_000)


@pytest.mark.parametrize(
    ("hosts", "echoes"),
    [
        (["2001:db8::1", "2001:db8::2", "2001:db8::ffff:1:2:3"], 100),
        (["2001:db8::1", "2001:db8:0:1::1"], 200),
        (["fe80::1%eth0", "fe80::2%eth0"], 100),
        (["::ffff:192.0.2.1", "::ffff:192.0.2.2"], 200),
        (["64:ff9b::c000:201", "64:ff9b::c000:202"], 200),
    ],
)
def test_an_ipv6_network_counts_as_one_address_unless_it_stands_for_ipv4_senders(hosts, echoes):
    sent = []
    echo = Echo(1, lambda: 0)
    echo.connection_made(SimpleNamespace(sendto=lambda data, _: sent.append(data)))
    for host in hosts:
        for port in range(150):
            echo.datagram_received(b"x", (host, port, 0, 0))
    assert len(sent) == echoes
