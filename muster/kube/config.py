"""Which cluster a service works on: the one in a kubeconfig, or the one that its Pod runs in."""

import os
import ssl
from dataclasses import dataclass

from ansible_collections.muster.agones.plugins.module_utils._connection.kubeconfig import Kubeconfig, existing_files
from ansible_collections.muster.agones.plugins.module_utils._connection.service_account import pod_connection
from ansible_collections.muster.agones.plugins.module_utils._connection.settings import Connection
from ansible_collections.muster.agones.plugins.module_utils._connection.tls import api_server_tls
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class Config:
    connection: Connection
    tls: ssl.SSLContext

    @property
    def server(self) -> str:
        return self.connection.url


def load_config(kubeconfig: str | os.PathLike[str] | None = None) -> Config:
    """From `kubeconfig`, else $KUBECONFIG, else the Pod. A service never falls back on ~/.kube/config."""
    named = os.fspath(kubeconfig or os.environ.get("KUBECONFIG", ""))
    try:
        connection = _from_kubeconfig(named) if named else pod_connection()
        if connection is None:
            raise ConfigError(
                "no cluster is named: pass --kubeconfig, set KUBECONFIG, or run in a Pod with a service account's token"
            )
        connection.identity_headers()  # A token that cannot be read or sent must stop the start, not each call.
        return Config(connection, api_server_tls(connection))
    except InvalidError as error:
        source = f"kubeconfig {named}" if named else "the Pod's service account"
        raise ConfigError(f"cannot use {source}: {str(error).removeprefix('kubeconfig: ')}") from None


def _from_kubeconfig(paths: str) -> Connection:
    if not (files := existing_files(paths)):
        raise InvalidError("", "there is no such file")
    kubeconfig = Kubeconfig.read(files)
    if not kubeconfig.current_context:
        raise InvalidError("", "it needs a current-context with a cluster and a user")
    connection = kubeconfig.connection(kubeconfig.current_context)
    if not connection.host:
        raise InvalidError("", "its cluster has no server")
    if connection.needs_plugin:
        raise InvalidError("", "services do not run credential plugins; give a token or a client certificate")
    if connection.proxy and not connection.proxy.startswith(("http://", "https://")):
        raise InvalidError("", "services can use only an http:// or https:// proxy-url")
    return connection
