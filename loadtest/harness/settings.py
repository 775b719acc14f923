"""The options that the harness adds to Locust's, and their validation."""

import math
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from loadtest.harness.evidence import Expectations

HOST_VARIABLE = "MUSTER_ALLOCATOR_URL"
CALL_TIMEOUT_SECONDS = 30

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Settings:
    fleet: str
    namespace: str
    hosts: tuple[str, ...]
    pause: float
    expectations: Expectations
    tls: ssl.SSLContext | None = None


def add_options(parser: Any) -> None:
    """`parser` is Locust's, which also reads its configuration files and feeds its web form."""

    def add(flag: str, text: str, **options: Any) -> None:
        variable = "LOCUST_" + flag.removeprefix("--").replace("-", "_").upper()
        parser.add_argument(flag, env_var=variable, help=text, **{"default": ""} | options)

    seconds = {"type": float, "metavar": "SECONDS"}
    add("--fleet", "The fleet to allocate from. Its servers stay Allocated afterwards.", is_required=True)
    add("--namespace", "The fleet's namespace. Default: that of the kubeconfig's context.")
    add("--pause", "Seconds that each user waits between two calls.", default=0.0, **seconds)
    add(
        "--match-seconds",
        "The shortest time after which a game ends by itself. 0: matches outlast the run.",
        default=float(Expectations.match_seconds),
        **seconds,
    )
    add(
        "--ready-grace",
        "Seconds that the allocator may take to learn of a Ready server.",
        default=float(Expectations.ready_grace),
        **seconds,
    )
    add("--other-callers", "Others allocate from the fleet during the run.", action="store_true", default=False)
    add("--kubeconfig", "The cluster to audit. Default: KUBECONFIG, then ~/.kube/config.", include_in_web_ui=False)
    add("--context", "The kubeconfig's context. Default: its current one.", include_in_web_ui=False)
    file = {"metavar": "FILE", "include_in_web_ui": False}
    add("--allocator-ca", "The issuer of the allocator's certificate. Default: the system's authorities.", **file)
    add("--client-cert", "A client certificate, for an allocator that asks for mTLS.", **file)
    add("--client-key", "Its private key, unless that file holds it too.", **file)
    add("--audit-report", "Write the audit to this file, as JSON.", **file)


def read_settings(options: Mapping[str, Any], host: str | None) -> Settings:
    """From Locust's parsed options, or from its web form, where every value is text."""
    if not options["fleet"]:
        raise InvalidError("--fleet", "name the fleet to allocate from; the load test uses up its Ready servers")
    return Settings(
        fleet=_name(options, "fleet"),
        namespace=_name(options, "namespace") if options["namespace"] else "",
        hosts=_hosts(host),
        pause=_seconds(options, "pause"),
        expectations=Expectations(
            match_seconds=_seconds(options, "match_seconds"),
            ready_grace=_seconds(options, "ready_grace"),
            other_callers=options["other_callers"] in (True, "true"),
        ),
        tls=_tls(options.get("allocator_ca"), options.get("client_cert"), options.get("client_key")),
    )


def _tls(issuer: str | None, certificate: str | None, key: str | None) -> ssl.SSLContext | None:
    if key and not certificate:
        raise InvalidError("--client-key", "give --client-cert with it")
    if not issuer and not certificate:
        return None
    try:
        context = ssl.create_default_context(cafile=issuer or None)
    except OSError as error:
        raise InvalidError("--allocator-ca", f"must be a PEM file of certificates: {error}") from error
    try:
        if certificate:
            # A password callback keeps it from prompting for an encrypted key.
            context.load_cert_chain(certificate, key or None, password=lambda: b"")
    except OSError as error:
        raise InvalidError("--client-cert", f"must be a PEM certificate that fits --client-key: {error}") from error
    return context


def _name(options: Mapping[str, Any], key: str) -> str:
    if not _NAME.fullmatch(name := str(options[key])):
        raise InvalidError(f"--{key}", f"{name[:80]!r} is not a name: use up to 63 of a-z, 0-9, '-' and '.'")
    return name


def _seconds(options: Mapping[str, Any], key: str) -> float:
    try:
        if math.isfinite(seconds := float(options[key])) and seconds >= 0:
            return seconds
    except ValueError:
        pass
    raise InvalidError(f"--{key.replace('_', '-')}", f"{options[key]!r} is not a number of seconds, 0 or more")


def _hosts(text: str | None) -> tuple[str, ...]:
    if not text:
        raise InvalidError("--host", f"give the allocator's URL, or set {HOST_VARIABLE}")
    hosts = tuple(part.strip().rstrip("/") for part in text.split(","))
    if not all(map(_is_url, hosts)):
        raise InvalidError("--host", "must be a URL such as http://127.0.0.1:8443, or several with commas between")
    return hosts


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
