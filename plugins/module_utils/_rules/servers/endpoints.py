"""Where players reach a server, from any of the forms in which the collection returns one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..addresses import host_and_port
from ..errors import InvalidError
from ..fields import shown

_FORMS = "a GameServer, a list of them, a module's result that has servers, or an inventory host's hostvars"


def endpoints(value: object, port_name: object = None) -> str | list[str]:
    """One `host:port` for one server, and a list for a list. Without a name, it takes the first port."""
    if port_name is not None and not isinstance(port_name, str):
        raise InvalidError("port", f"must be a port's name, not {shown(port_name)}")
    if isinstance(value, Mapping) and "gameserver_address" not in value:
        if value.get("failed") or value.get("skipped"):
            raise InvalidError("", "the task that gave this result failed or was skipped")
        value = value.get("gameserver") or value.get("gameservers", value)
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_endpoint(each, port_name) for each in value]
    return _endpoint(value, port_name)


def _endpoint(server: object, port_name: str | None) -> str:
    name, address, ports = _read(server)
    if not address:
        raise InvalidError("", f"{name} has no address yet; wait until it is Ready")
    if not ports:
        raise InvalidError("", f"{name} has no ports")
    for port in ports:
        if port_name in (None, port.get("name") or ""):
            return host_and_port(str(address), port["port"])
    known = ", ".join(repr(str(port.get("name") or "")) for port in ports)
    raise InvalidError("", f"{name} has no port named {shown(str(port_name))}; its ports are {known}")


def _read(server: object) -> tuple[str, object, Sequence[Mapping[str, Any]]]:
    if not isinstance(server, Mapping):
        raise InvalidError("", f"needs {_FORMS}, not {shown(server)}")
    if "gameserver_address" in server:
        name, address, ports = (server.get(f"gameserver_{key}") for key in ("name", "address", "ports"))
    elif "address" in server:
        name, address, ports = server.get("name"), server["address"], server.get("ports")
    elif server.get("kind") == "GameServer":
        status = _mapping(server.get("status"))
        name, address, ports = _mapping(server.get("metadata")).get("name"), status.get("address"), status.get("ports")
    else:
        found = f"a {server['kind']}" if "kind" in server else f"a mapping of {shown(', '.join(map(str, server)))}"
        raise InvalidError("", f"needs {_FORMS}, not {found}")
    title, ports = f"GameServer {name}" if name else "the server", ports or []
    if not isinstance(ports, Sequence) or not all(_mapping(port).get("port") for port in ports):
        raise InvalidError("", f"the ports of {title} must be a list, each with a name and a port")
    return title, address, ports


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
