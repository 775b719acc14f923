"""Private. From a module's connection options to a connection, with a credential plugin if the kubeconfig names one.

Importing `kubernetes` doubles the time of a task, so it is loaded only for users that need a credential plugin.
"""

from __future__ import annotations

import io
import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from .._connection.kubeconfig import Kubeconfig, existing_files
from .._connection.service_account import pod_connection
from .._connection.settings import Connection, basic_login, read_file
from .._rules.errors import InvalidError, MusterError
from .._rules.kube.objects import Json


def resolve(options: Json) -> Connection:
    """The kubeconfig's context, else the Pod's service account; the other options override either."""
    has_login = bool(options.get("api_key") or options.get("username") or options.get("client_cert"))
    # A host with its own login must not be sent the credentials of some other cluster's context.
    self_contained = options.get("host") and has_login and not (options.get("kubeconfig") or options.get("context"))
    found = None if self_contained else _from_kubeconfig(options)
    if not (found or options.get("host")) and options.get("kubeconfig") is None:
        found = pod_connection()
    connection = found or Connection()
    _override(connection, options)
    if not connection.host:
        raise InvalidError("kubeconfig", "no cluster is configured; set kubeconfig or host, or export KUBECONFIG")
    connection.host = connection.url
    return connection


def _override(connection: Connection, options: Json) -> None:
    connection.host = options.get("host") or connection.host
    connection.proxy = options.get("proxy") or connection.proxy
    if options.get("impersonate_user"):
        connection.as_user, connection.as_uid, connection.as_extra = options["impersonate_user"], None, ()
    connection.as_groups = tuple(options.get("impersonate_groups") or connection.as_groups)
    if options.get("validate_certs") is not None:
        connection.verify = options["validate_certs"]
    for option in ("ca_cert", "client_cert", "client_key"):
        if options.get(option):
            setattr(connection, option, read_file(options[option], option))
    if options.get("api_key"):
        connection.authorization = lambda: f"Bearer {options['api_key'].strip()}"
    elif options.get("username"):
        connection.authorization = lambda: basic_login(options["username"], options.get("password") or "")


def _from_kubeconfig(options: Json) -> Connection | None:
    source = options.get("kubeconfig")
    files = [] if isinstance(source, dict) else _files(source)
    kubeconfig = Kubeconfig([(source, Path.cwd())]) if isinstance(source, dict) else Kubeconfig.read(files)
    name = options.get("context") or kubeconfig.current_context
    if not name:
        if source and not options.get("host"):
            raise InvalidError("context", "the kubeconfig has no current-context; name one")
        return None
    connection = kubeconfig.connection(name)
    if connection.needs_plugin and not options.get("api_key"):
        # The library writes keys to files and removes them at exit, which Ansible's workers skip.
        with TemporaryDirectory() as folder:
            _use_plugin(connection, kubeconfig, name, files if options.get("persist_config") else [], folder)
    return connection


def _files(source: str | list[str] | None) -> list[Path]:
    if source and not isinstance(source, str | list):
        raise InvalidError("kubeconfig", "must be a path, a list of paths or a kubeconfig as a dictionary")
    if source in ("", []):
        raise InvalidError("kubeconfig", "is empty; give a path, or leave the option out")
    text = os.pathsep.join(map(str, source)) if isinstance(source, list) else source
    files = existing_files(text or os.environ.get("KUBECONFIG") or "~/.kube/config")
    if text and not files:
        # Inline text would hold credentials, so it is not repeated.
        shown = "that text" if "\n" in text or "{" in text else text
        raise InvalidError("kubeconfig", f"no file is named {shown} on the task's host or on the controller")
    return files


def _use_plugin(
    connection: Connection, kubeconfig: Kubeconfig, context: str, files_to_update: list[Path], folder: str
) -> None:
    from kubernetes import client, config
    from yaml import YAMLError

    loaded = client.Configuration()
    settings = {"context": context, "client_configuration": loaded, "temp_file_path": folder}
    # The library only logs a plugin's failure, and would go on anonymously.
    complaints = io.StringIO()
    handler = logging.StreamHandler(complaints)
    logging.getLogger().addHandler(handler)
    try:
        # Only an auth-provider has tokens to save, and for that the library must read the files itself.
        if files_to_update and kubeconfig.user_of(context).get("auth-provider"):
            paths = os.pathsep.join(str(file) for file in files_to_update if file.stat().st_size)
            config.load_kube_config(paths, persist_config=True, **settings)
        else:
            document = kubeconfig.merged() | {"current-context": context}
            config.load_kube_config_from_dict(document, persist_config=False, **settings)
    except config.ConfigException as error:
        complaints.write(str(error))
    except (UnicodeDecodeError, YAMLError):
        raise InvalidError("persist_config", "needs each kubeconfig to be one YAML document in UTF-8") from None
    finally:
        logging.getLogger().removeHandler(handler)
    if not loaded.api_key and (complaints.getvalue() or not loaded.cert_file):
        cause = complaints.getvalue().strip() or "it gave no credentials"
        raise MusterError(f"The credential plugin of context {context!r} failed: {cause}")
    if loaded.cert_file and loaded.key_file:
        connection.client_cert = read_file(loaded.cert_file, "kubeconfig")
        connection.client_key = read_file(loaded.key_file, "kubeconfig")
    connection.authorization = lambda: loaded.auth_settings().get("BearerToken", {}).get("value")
