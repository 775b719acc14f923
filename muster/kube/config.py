"""Where the API server is and how to prove who we are: a kubeconfig, or a Pod's service account."""

import base64
import os
import ssl
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class Config:
    server: str
    tls: ssl.SSLContext
    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None


def load_config(kubeconfig: str | os.PathLike[str] | None = None) -> Config:
    """From `kubeconfig`, else $KUBECONFIG, else the Pod. Never ~/.kube/config: a service is told its cluster."""
    if named := kubeconfig or os.environ.get("KUBECONFIG"):
        try:
            return _from_kubeconfig(Path(named))
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot use kubeconfig {named}: {error}") from error
        except (KeyError, TypeError, AttributeError) as error:
            raise ConfigError(f"kubeconfig {named} needs a current-context with a cluster and a user") from error
    if host := os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _from_service_account(host, os.environ.get("KUBERNETES_SERVICE_PORT", "443"))
    raise ConfigError("no cluster is named: pass --kubeconfig, set KUBECONFIG, or run in a Pod")


def _from_service_account(host: str, port: str) -> Config:
    try:
        tls = ssl.create_default_context(cafile=_SERVICE_ACCOUNT / "ca.crt")
    except OSError as error:
        raise ConfigError(f"cannot read the Pod's service account in {_SERVICE_ACCOUNT}: {error}") from error
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return Config(f"https://{authority}", tls, token_file=_SERVICE_ACCOUNT / "token")


def _from_kubeconfig(path: Path) -> Config:
    document = _parse(path.read_bytes())

    def entry(kind: str, name: str) -> Any:
        return {item["name"]: item[kind] for item in document[f"{kind}s"]}[name]

    def content(section: Any, key: str) -> bytes | None:
        if section.get(f"{key}-data"):
            return base64.b64decode(section[f"{key}-data"])
        return path.parent.joinpath(section[key]).read_bytes() if section.get(key) else None

    context = entry("context", document["current-context"])
    cluster, user = entry("cluster", context["cluster"]), entry("user", context["user"])
    if user.get("exec") or user.get("auth-provider"):
        raise ValueError("services do not run credential plugins; give a token or a client certificate")

    authority = content(cluster, "certificate-authority")
    tls = ssl.create_default_context(cadata=authority.decode() if authority else None)
    # Python 3.13 demands extensions that the certificates of many clusters lack.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cluster.get("insecure-skip-tls-verify"):
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    if certificate := content(user, "client-certificate"):
        with tempfile.NamedTemporaryFile() as chain:
            chain.write(certificate + b"\n" + (content(user, "client-key") or b""))
            chain.flush()
            tls.load_cert_chain(chain.name)
    token_file = path.parent / user["tokenFile"] if user.get("tokenFile") else None
    return Config(cluster["server"].rstrip("/"), tls, user.get("token"), token_file)


def _parse(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        import yaml  # only now: every sidecar would pay for its memory

        try:
            return yaml.safe_load(text)
        except yaml.YAMLError:
            # The parser's message quotes the line, which may hold a credential.
            raise ValueError("it is not valid YAML") from None
