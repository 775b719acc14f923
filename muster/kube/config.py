"""Which cluster a service works on: the one in a kubeconfig, or the one that its Pod runs in."""

import logging
import os
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ansible_collections.muster.agones.plugins.module_utils._connection.kubeconfig import Kubeconfig, existing_files
from ansible_collections.muster.agones.plugins.module_utils._connection.service_account import pod_connection
from ansible_collections.muster.agones.plugins.module_utils._connection.settings import (
    PROXY_SCHEMES,
    Connection,
    checked_scheme,
)
from ansible_collections.muster.agones.plugins.module_utils._connection.tls import api_server_tls
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError

log = logging.getLogger(__name__)

REREAD_SECONDS = 60


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class Credentials:
    tls: ssl.SSLContext
    headers: list[tuple[str, str]] = field(repr=False)


@dataclass
class Config:
    """The way to the API server is fixed. Its authority and our token or certificate follow the files."""

    connection: Connection
    credentials: Credentials
    read: Callable[[], Connection]
    _read_at: float = field(default_factory=time.monotonic)
    _problem: str = ""

    @property
    def server(self) -> str:
        return self.connection.url

    @property
    def tls(self) -> ssl.SSLContext:
        return self.credentials.tls

    def recent_credentials(self) -> Credentials:
        return self.read_again() if time.monotonic() - self._read_at > REREAD_SECONDS else self.credentials

    def read_again(self) -> Credentials:
        """Files that cannot be used, such as half-written ones, leave the credentials as they are."""
        self._read_at = time.monotonic()
        try:
            old, new = self.connection, self.read()
            if new.ca_cert == b"":  # No authority would mean the system's.
                raise InvalidError("", "the certificate authority's file is empty")
            # Connections are pooled by their context, so it is replaced only if it must be.
            tls = self.tls if _certificates(new) == _certificates(old) else api_server_tls(new)
            self.credentials = Credentials(tls, new.identity_headers())
        except InvalidError as error:
            if str(error) != self._problem:
                log.warning("keeping the earlier credentials for the API server: %s", error)
            self._problem = str(error)
        else:
            self.connection = replace(new, host=old.host, proxy=old.proxy, server_name=old.server_name)
            self._problem = ""
        return self.credentials


def _certificates(connection: Connection) -> tuple[object, ...]:
    return connection.verify, connection.ca_cert, connection.client_cert, connection.client_key


def load_config(kubeconfig: str | os.PathLike[str] | None = None) -> Config:
    """From `kubeconfig`, else $KUBECONFIG, else the Pod. A service never falls back on ~/.kube/config."""
    named = os.fspath(kubeconfig or os.environ.get("KUBECONFIG", ""))
    try:
        first, read = _from_kubeconfig(named) if named else _from_pod()
        return Config(first, Credentials(api_server_tls(first), first.identity_headers()), read)
    except InvalidError as error:
        source = f"kubeconfig {named}" if named else "the Pod's service account"
        raise ConfigError(f"cannot use {source}: {str(error).removeprefix('kubeconfig: ')}") from None


def _from_pod() -> tuple[Connection, Callable[[], Connection]]:
    if (first := pod_connection()) is None:
        raise ConfigError(
            "no cluster is named: pass --kubeconfig, set KUBECONFIG, or run in a Pod with a service account's token"
        )
    return first, lambda: pod_connection() or first


def _from_kubeconfig(paths: str) -> tuple[Connection, Callable[[], Connection]]:
    if not (files := existing_files(paths)):
        raise InvalidError("", "there is no such file")
    kubeconfig = Kubeconfig.read(files)
    if not (context := kubeconfig.current_context):
        raise InvalidError("", "it needs a current-context with a cluster and a user")
    first = _usable(kubeconfig.connection(context))

    def read() -> Connection:
        # One cluster must never be sent the credentials of another, so a new current-context is not followed.
        connection = _usable(Kubeconfig.read(files).connection(context))
        if connection.url != first.url:
            raise InvalidError("kubeconfig", "it now names another server, which takes a restart")
        return connection

    return first, read


def _usable(connection: Connection) -> Connection:
    if not connection.host:
        raise InvalidError("", "its cluster has no server")
    if connection.needs_plugin:
        raise InvalidError("", "services do not run credential plugins; give a token or a client certificate")
    if connection.proxy:
        checked_scheme(connection.proxy, "proxy-url", PROXY_SCHEMES)
    return connection
