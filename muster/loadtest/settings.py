"""Checks the options, and turns them into typed settings."""

import math
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

from ansible_collections.muster.agones.plugins.module_utils._connection.tls import load_identity, trusting
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.loadtest.options import DOORS, defaults_of, flag_of
from muster.loadtest.recording.evidence import Expectations
from muster.loadtest.scenarios import Scenario, ScenarioOptions
from muster.loadtest.thresholds import THRESHOLDS

HOST_VARIABLE = "MUSTER_ALLOCATOR_URL"
CALL_TIMEOUT_SECONDS = 30

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_DAY = 86400
_RANGES = {
    "rate": (0, 100_000),
    "calls": (0, 1_000_000),
    "connections": (1, 5000),
    "scale_to": (0, 1_000_000),
    **dict.fromkeys(("reuse_percent", "max_failed_percent", "max_refused_percent"), (0, 100)),
    **dict.fromkeys(("max_p50_ms", "max_p99_ms", "min_rate"), (0, 1000 * _DAY)),
}


@dataclass(frozen=True)
class Tls:
    """The paths of PEM files. Any may be empty."""

    issuer: str
    certificate: str
    key: str

    def context(self) -> ssl.SSLContext:
        try:
            # An empty file must not come to mean the system's authorities.
            context = trusting((Path(self.issuer).read_bytes() or b" ") if self.issuer else None)
        except (OSError, ValueError) as error:
            raise InvalidError("--allocator-ca", f"must be a PEM file of certificates: {error}") from error
        try:
            if self.certificate:
                key = Path(self.key).read_bytes() if self.key else b""
                load_identity(context, Path(self.certificate).read_bytes(), key)
        except OSError as error:
            raise InvalidError("--client-cert", f"must be a PEM certificate that fits --client-key: {error}") from error
        return context


@dataclass(frozen=True)
class Settings:
    """The fields from `pause` on are the `ScenarioOptions`. Those that the scenario does not take are 0."""

    scenario: Scenario
    fleet: str
    namespace: str
    kubeconfig: str
    context: str
    door: str
    end_matches: bool
    hosts: tuple[str, ...]
    tls: Tls | None
    expectations: Expectations
    thresholds: Mapping[str, float]
    pause: float = 0
    rate: float = 0
    calls: int = 0
    connections: int = 0
    hold_seconds: float = 0
    reuse_percent: float = 0
    seats: str = ""
    change_after: float = 0
    scale_to: int = 0
    scale_seconds: float = 0
    other_callers: bool = False

    @property
    def is_open_loop(self) -> bool:
        return bool(self.rate) or self.takes("calls")

    def takes(self, option: str) -> bool:
        return option in self.scenario.options


def read_settings(scenario: Scenario, given: Mapping[str, object], host: str | None) -> Settings:
    """`given` is Locust's parsed options, or its web form, in which every value is text."""
    options = {key: given.get(key, default) for key, default in defaults_of(scenario).items()}
    if not options["fleet"]:
        raise InvalidError("--fleet", "name the fleet to allocate from; the load test uses up its Ready servers")
    if options["door"] not in DOORS:
        raise InvalidError("--door", f"must be one of {', '.join(DOORS)}")
    own = _own_options(scenario, options)
    hosts = () if options["door"] == "kubernetes" else _hosts(host)
    return Settings(
        scenario=scenario,
        fleet=_name(options, "fleet"),
        namespace=_name(options, "namespace") if options["namespace"] else "",
        kubeconfig=str(options["kubeconfig"]),
        context=str(options["context"]),
        door=str(options["door"]),
        end_matches=_is_set(options["end_matches"]),
        hosts=hosts,
        tls=_tls(Tls(*(str(options[key]) for key in ("allocator_ca", "client_cert", "client_key"))), hosts),
        expectations=Expectations(
            match_seconds=_number(options, "match_seconds"),
            ready_grace=_number(options, "ready_grace"),
            total_grace=_number(options, "total_grace"),
            other_callers=own.get("other_callers", False),
            shared="seats" in own,
            ends_matches=bool(own.get("hold_seconds")),
            reuses=bool(own.get("hold_seconds") and own["reuse_percent"] and "change_after" not in own),
            retires="change_after" in own,
        ),
        thresholds={key: _number(options, key) for key in THRESHOLDS if options[key] != ""},
        **own,
    )


def _own_options(scenario: Scenario, options: Mapping[str, object]) -> ScenarioOptions:
    """Each value is converted to the type of its default."""
    own: dict[str, object] = {}
    for key, default in scenario.options.items():
        if isinstance(default, bool):
            own[key] = _is_set(options[key])
        else:
            own[key] = _number(options, key, type(default)) if isinstance(default, int | float) else options[key]
        if key in scenario.required and not own[key]:
            raise InvalidError(flag_of(key), f"the scenario {scenario.name} needs a number above 0")
    if own.get("rate") and own.get("pause"):
        raise InvalidError("--pause", "has no effect with --rate; give one of them")
    return cast(ScenarioOptions, own)


def _is_set(value: object) -> bool:
    return value in (True, "true")


def _tls(tls: Tls, hosts: tuple[str, ...]) -> Tls | None:
    if tls.key and not tls.certificate:
        raise InvalidError("--client-key", "give --client-cert with it")
    if not tls.issuer and not tls.certificate:
        return None
    tls.context()
    if not hosts or any(urlsplit(host).scheme != "https" for host in hosts):
        flag = "--client-cert" if tls.certificate else "--allocator-ca"
        raise InvalidError(flag, "is used only with an https --host, through the rest or grpc door")
    return tls


def _name(options: Mapping[str, object], key: str) -> str:
    if not _NAME.fullmatch(name := str(options[key])):
        raise InvalidError(flag_of(key), f"{name[:80]!r} is not a name: use up to 63 of a-z, 0-9, '-' and '.'")
    return name


def _number(options: Mapping[str, object], key: str, kind: type[float] = float) -> float:
    lowest, highest = _RANGES.get(key, (0, _DAY))
    try:
        number = kind(value) if isinstance(value := options[key], str | int | float) else math.nan
    except ValueError:
        number = math.nan
    if not lowest <= number <= highest:
        noun = "whole number" if kind is int else "number"
        raise InvalidError(flag_of(key), f"{str(options[key])[:80]!r} is not a {noun} from {lowest} to {highest}")
    return number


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
