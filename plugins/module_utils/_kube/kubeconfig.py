"""Private. Finds the cluster and the credentials as kubectl does.

Importing `kubernetes` doubles the time of a task, so it is loaded only for users that need a credential plugin.
"""

from __future__ import annotations

import base64
import io
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._rules.errors import InvalidError
from .._rules.kube.objects import Json
from .errors import ModuleError

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass
class Connection:
    host: str = ""
    namespace: str = "default"
    verify: bool = True
    server_name: str | None = None
    proxy: str | None = None
    ca_cert: bytes | None = None
    client_cert: bytes | None = None
    client_key: bytes | None = None
    authorization: Callable[[], str | None] = lambda: None
    """Called for each request, since tokens rotate during a long wait."""
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()


def resolve(options: Json) -> Connection:
    """The kubeconfig's context, else the Pod's service account; the other options override either."""
    has_login = bool(options.get("api_key") or options.get("username") or options.get("client_cert"))
    # A host with its own login must not be sent the credentials of some other cluster's context.
    self_contained = options.get("host") and has_login and not (options.get("kubeconfig") or options.get("context"))
    found = None if self_contained else _from_kubeconfig(options)
    if not (found or options.get("host")) and options.get("kubeconfig") is None:
        found = _in_cluster()
    connection = found or Connection()
    _override(connection, options)
    if not connection.host:
        raise InvalidError("kubeconfig", "no cluster is configured; set kubeconfig or host, or export KUBECONFIG")
    if "://" not in connection.host:
        connection.host = f"https://{connection.host}"
    connection.host = connection.host.rstrip("/")
    return connection


def _override(connection: Connection, options: Json) -> None:
    connection.host = options.get("host") or connection.host
    connection.proxy = options.get("proxy") or connection.proxy
    connection.as_user = options.get("impersonate_user") or connection.as_user
    connection.as_groups = tuple(options.get("impersonate_groups") or connection.as_groups)
    if options.get("validate_certs") is not None:
        connection.verify = options["validate_certs"]
    for option in ("ca_cert", "client_cert", "client_key"):
        if options.get(option):
            setattr(connection, option, _read(options[option], option))
    if options.get("api_key"):
        connection.authorization = lambda: f"Bearer {options['api_key'].strip()}"
    elif options.get("username"):
        connection.authorization = lambda: _basic(options["username"], options.get("password") or "")


def _from_kubeconfig(options: Json) -> Connection | None:
    source = options.get("kubeconfig")
    files = [] if isinstance(source, dict) else _files(source)
    configs = [(source, Path.cwd())] if isinstance(source, dict) else [(_parse(file), file.parent) for file in files]
    current = next((config["current-context"] for config, _ in configs if config.get("current-context")), None)
    name = options.get("context") or current
    if not name:
        if source and not options.get("host"):
            raise InvalidError("context", "the kubeconfig has no current-context; name one")
        return None
    context = _entry(configs, "context", name)
    cluster = _entry(configs, "cluster", context.get("cluster"))
    user = _entry(configs, "user", context["user"]) if context.get("user") else {}
    connection = Connection(
        host=cluster.get("server") or "",
        namespace=context.get("namespace") or "default",
        verify=not cluster.get("insecure-skip-tls-verify"),
        server_name=cluster.get("tls-server-name"),
        proxy=cluster.get("proxy-url"),
        ca_cert=_data_or_file(cluster, "certificate-authority"),
        client_cert=_data_or_file(user, "client-certificate"),
        client_key=_data_or_file(user, "client-key"),
        authorization=lambda: _static_login(user),
        as_user=user.get("as"),
        as_groups=tuple(user.get("as-groups") or ()),
    )
    if (user.get("exec") or user.get("auth-provider")) and not (options.get("api_key") or _static_login(user)):
        _use_plugin(connection, source if isinstance(source, dict) else files, name, options)
    return connection


def _files(source: Any) -> list[Path]:
    if source and not isinstance(source, str | list):
        raise InvalidError("kubeconfig", "must be a path, a list of paths or a kubeconfig as a dictionary")
    if source in ("", []):
        raise InvalidError("kubeconfig", "is empty; give a path, or leave the option out")
    text = os.pathsep.join(map(str, source)) if isinstance(source, list) else source
    listed = (text or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    files = [file for part in listed if part and (file := Path(os.path.expanduser(part)).absolute()).exists()]  # noqa: PTH111
    if text and not files:
        # Inline text would hold credentials, so it is not repeated.
        shown = "that text" if "\n" in text or "{" in text else text
        raise InvalidError("kubeconfig", f"no file is named {shown} on the host that runs this task")
    return files


def _parse(file: Path) -> Json:
    import yaml

    try:
        config = yaml.load(_read(file, "kubeconfig"), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except yaml.YAMLError:
        raise InvalidError("kubeconfig", f"{file} is not valid YAML") from None
    if not isinstance(config, dict):
        raise InvalidError("kubeconfig", f"{file} is not a kubeconfig")
    return config


def _entry(configs: list[tuple[Json, Path]], kind: str, name: str | None) -> Json:
    """The first file to define a name wins, and its paths are relative to that file."""
    known = []
    for config, folder in configs:
        entries = config.get(f"{kind}s") or []
        if not isinstance(entries, list) or not all(
            isinstance(entry, dict) and isinstance(entry.get(kind) or {}, dict) for entry in entries
        ):
            raise InvalidError("kubeconfig", f"{kind}s must be a list of entries with a name and a {kind}")
        for entry in entries:
            if entry.get("name") == name:
                found: Json = entry.get(kind) or {}
                return found | {field: folder / str(found[field]) for field in _FILE_FIELDS if found.get(field)}
            known.append(str(entry.get("name")))
    field = "context" if kind == "context" else "kubeconfig"
    raise InvalidError(field, f"the kubeconfig has no {kind} named {name!r}; it has: {', '.join(known) or 'none'}")


def _data_or_file(entry: Json, field: str) -> bytes | None:
    if data := entry.get(f"{field}-data"):
        try:
            return base64.b64decode(data)
        except (ValueError, TypeError):
            raise InvalidError("kubeconfig", f"{field}-data is not base64") from None
    return _read(entry[field], f"kubeconfig {field}") if entry.get(field) else None


def _static_login(user: Json) -> str | None:
    if user.get("tokenFile"):
        return f"Bearer {_read(user['tokenFile'], 'kubeconfig tokenFile').decode('latin-1').strip()}"
    if user.get("token"):
        return f"Bearer {str(user['token']).strip()}"
    return _basic(user["username"], user.get("password") or "") if user.get("username") else None


def _use_plugin(connection: Connection, source: Json | list[Path], context: str, options: Json) -> None:
    from kubernetes import client, config

    loaded = client.Configuration()
    settings = {"context": context, "client_configuration": loaded}
    # The library only logs a plugin's failure, and would go on anonymously.
    complaints = io.StringIO()
    handler = logging.StreamHandler(complaints)
    logging.getLogger().addHandler(handler)
    try:
        if isinstance(source, dict):
            config.load_kube_config_from_dict(source, persist_config=False, **settings)
        else:
            paths = os.pathsep.join(map(str, source))
            config.load_kube_config(paths, persist_config=bool(options.get("persist_config")), **settings)
    except config.ConfigException as error:
        complaints.write(str(error))
    finally:
        logging.getLogger().removeHandler(handler)
    if not loaded.api_key and (complaints.getvalue() or not loaded.cert_file):
        cause = complaints.getvalue().strip() or "it gave no credentials"
        raise ModuleError(f"The credential plugin of context {context!r} failed: {cause}")
    if loaded.cert_file and loaded.key_file:
        connection.client_cert = _read(loaded.cert_file, "kubeconfig")
        connection.client_key = _read(loaded.key_file, "kubeconfig")
    connection.authorization = lambda: loaded.auth_settings().get("BearerToken", {}).get("value")


def _in_cluster() -> Connection | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and (_SERVICE_ACCOUNT / "token").exists()):
        return None
    namespace = os.environ.get("POD_NAMESPACE") or _read(_SERVICE_ACCOUNT / "namespace", "service account").decode()
    return Connection(
        host=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        namespace=namespace.strip(),
        ca_cert=_read(_SERVICE_ACCOUNT / "ca.crt", "service account"),
        authorization=lambda: _static_login({"tokenFile": _SERVICE_ACCOUNT / "token"}),
    )


def _basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _read(path: str | Path, field: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidError(field, f"cannot read {path}: {error.strerror}") from None
