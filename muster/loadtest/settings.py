"""Checks the options, and turns them into typed settings."""

import math
import re
import shlex
import shutil
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

from ansible_collections.muster.agones.plugins.module_utils._connection.tls import load_identity, trusting
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.loadtest.options import COMMON, DOORS, defaults_of, flag_of
from muster.loadtest.recording.evidence import Expectations
from muster.loadtest.scenarios import Scenario, ScenarioOptions
from muster.loadtest.thresholds import THRESHOLDS
from muster.sandbox.faults.request import LONGEST_DELAY_SECONDS, MOST_REPLIES, Kind

HOST_VARIABLE = "MUSTER_ALLOCATOR_URL"
CALL_TIMEOUT_SECONDS = 30
# What a report has as its door if the studio's own program made the calls.
EXTERNAL = "external"

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_DAY = 86400
_RANGES = {
    **dict.fromkeys(("rate", "start_rate", "max_rate"), (0, 100_000)),
    "precision_percent": (1, 100),
    "tolerance_percent": (0, 10_000),
    "fault_replies": (1, MOST_REPLIES),
    "fault_delay": (0.001, LONGEST_DELAY_SECONDS),
    "calls": (0, 1_000_000),
    "connections": (1, 5000),
    "scale_to": (0, 1_000_000),
    **dict.fromkeys(("reuse_percent", "max_failed_percent", "max_refused_percent", "tolerance_points"), (0, 100)),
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
class Tolerance:
    """How much worse than its baseline a run may be."""

    percent: float
    ms: float
    points: float


@dataclass(frozen=True)
class FaultOrder:
    kind: Kind
    after: float
    seconds: float
    replies: int
    delay: float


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
    tolerance: Tolerance
    fault: FaultOrder | None
    users: int | None
    """Locust's users, if their number is known and decides the load."""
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
    start_rate: float = 0
    max_rate: float = 0
    step_seconds: float = 0
    precision_percent: float = 0
    shared_servers: bool = False
    command: str = ""

    @property
    def is_open_loop(self) -> bool:
        return bool(self.rate) or self.takes("calls") or self.is_search

    @property
    def is_search(self) -> bool:
        return self.takes("start_rate")

    def takes(self, option: str) -> bool:
        return option in self.scenario.options


def read_settings(
    scenario: Scenario, given: Mapping[str, object], host: str | None, users: int | None = None
) -> Settings:
    """`given` is Locust's parsed options, or its web form, in which every value is text."""
    chosen = {key: given.get(key, default) for key, default in defaults_of(scenario).items()}
    options = {**COMMON, **scenario.defaults, **chosen}
    if not options["fleet"]:
        raise InvalidError("--fleet", "name the fleet to allocate from; the load test uses up its Ready servers")
    if options["door"] not in DOORS:
        raise InvalidError("--door", f"must be one of {', '.join(DOORS)}")
    own = _own_options(scenario, options)
    door = EXTERNAL if scenario.is_external else str(options["door"])
    hosts = () if door in ("kubernetes", EXTERNAL) else _hosts(host)
    users_decide = not own.get("rate") and own.keys().isdisjoint({"calls", "start_rate", "command"})
    return Settings(
        scenario=scenario,
        fleet=_name(options, "fleet"),
        namespace=_name(options, "namespace") if options["namespace"] else "",
        kubeconfig=str(options["kubeconfig"]),
        context=str(options["context"]),
        door=door,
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
            reuses=bool(own.get("hold_seconds") and own["reuse_percent"])
            and own.keys().isdisjoint({"change_after", "start_rate"}),
            retires="change_after" in own,
            external=scenario.is_external,
            shared_servers=own.get("shared_servers", False),
        ),
        thresholds={key: _number(options, key) for key in THRESHOLDS if options[key] != ""},
        tolerance=Tolerance(*(_number(options, f"tolerance_{unit}") for unit in ("percent", "ms", "points"))),
        fault=_fault(options, door) if options["fault"] else None,
        users=users if users_decide else None,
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
    checked = cast(ScenarioOptions, own)
    if "start_rate" in checked:
        _check_search(checked)
    if checked.get("command"):
        _check_command(checked["command"])
    return checked


def _check_search(own: ScenarioOptions) -> None:
    if own["max_rate"] < own["start_rate"]:
        raise InvalidError("--max-rate", f"must be at least --start-rate, which is {own['start_rate']:g}")
    if own["step_seconds"] < 2 * own["hold_seconds"]:
        problem = "must be at least twice --hold-seconds, or a step would end before the fleet had to refill"
        raise InvalidError("--step-seconds", problem)


def _check_command(command: str) -> None:
    try:
        program, *_ = shlex.split(command) or [""]
    except ValueError as error:
        raise InvalidError("--command", f"cannot be split into words: {error}") from None
    if not shutil.which(program):
        raise InvalidError("--command", f"{program[:80]!r} is not an executable file, nor a program on PATH")


def _fault(options: Mapping[str, object], door: str) -> FaultOrder:
    try:
        kind = Kind(str(options["fault"]))
    except ValueError:
        raise InvalidError("--fault", f"must be one of {', '.join(Kind)}") from None
    if kind is Kind.REPLY_LOST and door not in ("rest", EXTERNAL):
        raise InvalidError("--fault", f"{kind} needs --door rest: only there can the sandbox count what it loses")
    after, seconds = _number(options, "fault_after"), _number(options, "fault_seconds")
    return FaultOrder(
        kind, after, seconds, int(_number(options, "fault_replies", int)), _number(options, "fault_delay")
    )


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
