import socket
import subprocess
import sys
import urllib.request
from collections import Counter
from types import SimpleNamespace

from ansible_collections.muster.agones.plugins.module_utils._host.services import answers
from muster.ping.echo import Echo
from tests.support.services import free_port
from tests.support.waiting import eventually


def test_the_service_answers_http_and_echoes_udp():
    port, health = free_port(), free_port()
    argv = [
        sys.executable,
        "-m",
        "muster",
        "ping",
        f"--http-port={port}",
        f"--udp-port={port}",
        f"--health-port={health}",
    ]
    with subprocess.Popen(argv) as process, socket.socket(type=socket.SOCK_DGRAM) as udp:
        try:
            eventually(lambda: answers("127.0.0.1", health), 60)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert direct.open(f"http://127.0.0.1:{port}/").read() == b"ok"
            udp.settimeout(30)
            udp.sendto(b"probe 1", ("127.0.0.1", port))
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
