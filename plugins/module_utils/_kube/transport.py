"""Private. The HTTP connection pool to an API server: TLS and proxies."""

from __future__ import annotations

import ipaddress
import os
import ssl
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from .._connection.settings import PROXY_SCHEMES, Connection, checked_scheme
from .._connection.tls import api_server_tls, trusting
from .._rules.kube.objects import Json

if TYPE_CHECKING:
    from urllib3 import PoolManager

PARALLEL_REQUESTS = 32


def open_pool(connection: Connection, options: Json) -> PoolManager:
    import urllib3

    settings: dict[str, Any] = {"maxsize": PARALLEL_REQUESTS, "retries": False}
    if checked_scheme(connection.host, "host", ("http", "https")).startswith("https"):
        settings |= {"ssl_context": api_server_tls(connection), "server_hostname": connection.server_name}
        if not connection.verify:
            settings["cert_reqs"] = ssl.CERT_NONE
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    proxy = proxy_for(connection, options.get("no_proxy"))
    if not proxy:
        return urllib3.PoolManager(**settings)
    scheme = checked_scheme(proxy, "proxy", PROXY_SCHEMES)
    if scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # As with kubectl, the proxy looks the server's name up. A private cluster's name may be known only there.
        return SOCKSProxyManager(f"socks5h://{proxy.partition('://')[2]}", **settings)
    if scheme == "https" and "ssl_context" in settings and connection.verify:
        # kubectl checks a proxy's certificate against the cluster's authority.
        settings["proxy_ssl_context"] = trusting(connection.ca_cert)
        settings["proxy_ssl_context"].load_default_certs()
    headers = dict(options.get("proxy_headers") or {})
    if (login := urlsplit(proxy)).username and not headers.get("proxy_basic_auth"):
        headers["proxy_basic_auth"] = unquote(f"{login.username}:{login.password or ''}")
    return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(**headers), **settings)


def proxy_for(connection: Connection, no_proxy: str | None) -> str | None:
    """As in kubectl, the environment's proxy is never used for loopback, and NO_PROXY limits only that proxy."""
    url = urlsplit(connection.host)
    proxy = connection.proxy
    if not proxy:
        proxy = _environment(f"{url.scheme}_proxy")
        no_proxy = f"localhost,127.0.0.0/8,::1,{no_proxy or _environment('no_proxy')}"
    entries = [entry.strip().lower() for entry in (no_proxy or "").split(",") if entry.strip()]
    if not proxy or any(_covers(entry, url.hostname or "", url.netloc.lower()) for entry in entries):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _environment(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name) or ""


def _covers(entry: str, host: str, host_and_port: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        domain = entry.lstrip("*.")
        return entry == "*" or any(f".{name}".endswith(f".{domain}") for name in (host, host_and_port))
