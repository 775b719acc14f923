"""Writing and reading network addresses of both IP families."""

from __future__ import annotations

import ipaddress


def host_and_port(host: str, port: int | str) -> str:
    """As in a URL, where an IPv6 address stands in brackets."""
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"


def with_default_port(endpoint: str, port: int) -> str:
    """An IPv6 address without brackets has no port, whatever its last part looks like."""
    has_port = ":" in endpoint.rpartition("]")[2] and not is_ip(endpoint)
    return endpoint if has_port else host_and_port(endpoint, port)


def is_ip(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
