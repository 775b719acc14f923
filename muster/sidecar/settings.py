"""The sidecar's flags, each of which can also come from the environment, under the names that Agones uses.

With argparse rather than typer: this process runs once for every game server, and its memory counts.
"""

import argparse
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from muster.sidecar.doors.methods import DEFAULT_GATES

_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_LEVELS = {"trace": logging.DEBUG, "debug": logging.DEBUG, "info": logging.INFO, "error": logging.ERROR}


@dataclass(frozen=True)
class Settings:
    address: str
    grpc_port: int
    http_port: int
    health_address: str
    health_port: int | None
    gameserver_name: str
    pod_namespace: str
    kubeconfig: str | None
    feature_gates: Mapping[str, bool]
    log_level: int
    local: bool
    file: Path | None


def read_settings(arguments: list[str], environment: Mapping[str, str]) -> Settings:
    parser = argparse.ArgumentParser(
        prog="muster sidecar",
        description="Serve the Agones SDK to one game server.",
        epilog="Each flag can also be set in the environment: --grpc-port as GRPC_PORT, and so on.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--address", default="localhost", help="where the game reaches the SDK (default: localhost)")
    add("--grpc-port", type=_port, default=9357, metavar="PORT", help="default: 9357")
    add("--http-port", type=_port, default=9358, metavar="PORT", help="default: 9358")
    add("--health-address", metavar="ADDRESS", help="default: every interface in a Pod, else --address")
    add("--health-port", type=_port, metavar="PORT", help="serves /healthz and /gshealthz (default: 8080; local: none)")
    add("--gameserver-name", default="", metavar="NAME", help="the GameServer to serve")
    add("--pod-namespace", default="", metavar="NAME", help="its namespace")
    add("--kubeconfig", metavar="FILE", help="default: the Pod's service account")
    add("--feature-gates", type=_gates, default="", metavar="GATES", help="such as PlayerTracking=true")
    add("--log-level", type=_level, default="Info", metavar="LEVEL", help="Error, Info (default), Debug or Trace")
    add("--local", type=_truth, nargs="?", const=True, default=False, metavar="BOOL", help="run with no cluster")
    add("--file", "-f", type=Path, help="with --local: the GameServer to serve, read again when it changes")
    # argparse checks a default that is text as it would a flag's value.
    fields = Settings.__dataclass_fields__
    parser.set_defaults(**{name: environment[name.upper()] for name in fields if environment.get(name.upper())})
    for ignored in ("--graceful-termination", "--request-rate-limit"):
        add(ignored, nargs="?", help="accepted for Agones' sake; has no effect")

    given = parser.parse_args(arguments)
    if given.file and not given.local:
        parser.error("--file needs --local")
    if not given.local and not (given.gameserver_name and given.pod_namespace):
        parser.error("give --gameserver-name and --pod-namespace, or --local to run with no cluster")
    if given.health_port is None and not given.local:
        given.health_port = 8080
    if given.health_address is None:
        in_pod = environment.get("KUBERNETES_SERVICE_HOST") and not given.kubeconfig and not given.local
        given.health_address = "" if in_pod else given.address
    return Settings(**{name: getattr(given, name) for name in fields})


def _port(text: str) -> int:
    if not (text.isdecimal() and len(text) <= 5 and 1 <= int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; use 1 to 65535")
    return int(text)


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise argparse.ArgumentTypeError(f"{text!r} must be true or false")
    return _TRUTH[text.lower()]


def _level(text: str) -> int:
    if text.lower() not in _LEVELS:
        raise argparse.ArgumentTypeError(f"{text!r} must be Error, Info, Debug or Trace")
    return _LEVELS[text.lower()]


def _gates(text: str) -> dict[str, bool]:
    """Gates that this release does not know are let through: a newer controller may pass some."""
    pairs = [pair.partition("=") for pair in text.split("&") if pair]
    if not all(equals for _, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"write {text!r} as NAME=true&NAME=false")
    return DEFAULT_GATES | {name: _truth(value) for name, _, value in pairs}
