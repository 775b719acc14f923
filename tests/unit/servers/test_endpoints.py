import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.endpoints import endpoints

PORTS = [{"name": "game", "port": 7001}, {"name": "voice", "port": 7002}]


def server(address="192.0.2.7", ports=PORTS):
    return {"kind": "GameServer", "metadata": {"name": "a"}, "status": {"address": address, "ports": ports}}


@pytest.mark.parametrize(
    ("given", "port", "expected"),
    [
        (server(), None, "192.0.2.7:7001"),
        (server("2001:db8::7"), "voice", "[2001:db8::7]:7002"),
        (server("node.example.com", [{"port": 7}]), "", "node.example.com:7"),
        ([server(), server("::1")], "game", ["192.0.2.7:7001", "[::1]:7001"]),
        ({"gameservers": []}, "game", []),
        ({"gameserver_address": "::1", "gameserver_ports": PORTS, "gameserver": server()}, None, "[::1]:7001"),
    ],
)
def test_endpoints(given, port, expected):
    assert endpoints(given, port) == expected


@pytest.mark.parametrize(
    ("given", "port", "message"),
    [
        (server(), "gmae", "GameServer a has no port named 'gmae'; its ports are 'game', 'voice'"),
        (server(), 7001, "must be a port's name, not 7001"),
        (server(address=""), None, "no address yet"),
        (server() | {"status": None}, None, "no address yet"),
        (server(ports=None), None, "has no ports"),
        (server(ports=[7001]), None, "each with a name and a port"),
        ({"failed": True, "gameservers": []}, None, "failed or was skipped"),
        ({"kind": "Fleet"}, None, "not a Fleet"),
        ({"count": 1, "result": 3}, None, "not a mapping of 'count, result'"),
        ("arena-x7k2p", None, "needs a GameServer.*not 'arena-x7k2p'"),
        ([[server()]], None, "not a list"),
        (None, None, "not None"),
    ],
)
def test_what_has_no_endpoint_is_refused_with_its_cause(given, port, message):
    with pytest.raises(InvalidError, match=message):
        endpoints(given, port)
