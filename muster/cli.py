"""The `muster` command. Each subcommand is imported only when it runs, so a service loads just what it uses."""

import importlib
import os
import signal
import sys

COMMANDS = {
    "init": "Write a small repository that deploys a fleet and tests it.",
    "sandbox": "Run a real Kubernetes control plane on this machine, with Muster installed.",
    "loadtest": "Allocate under load with Locust, and audit every reply.",
    "check-game": "Run a game against the real sidecar, and report how it uses the SDK.",
    "image": "Build Muster's container image as an OCI archive, with no daemon.",
    "status": "Show the fleets of a cluster.",
    "why": "Say whether a match still runs, or why it ended.",
    "controller": "Run the GameServer, GameServerSet and Fleet controllers.",
    "allocator": "Serve the allocation API.",
    "ping": "Answer game clients' HTTP and UDP latency probes.",
    "sidecar": "Serve the Agones SDK to one game server, in a cluster or with --local.",
}
SERVICES = ("controller", "allocator", "ping", "sidecar")
CLIENTS = ("status", "why", "loadtest")


def _default_to_sandbox() -> None:
    from muster.sandbox.errors import SandboxError
    from muster.sandbox.sites import default_to_site

    try:
        default_to_site()
    except SandboxError as error:
        print(f"muster: MUSTER_SANDBOX is ignored: {error}", file=sys.stderr)


def _usage() -> str:
    commands = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    return f"Usage: muster [--version] COMMAND [ARGS]...\n\nCommands:\n{commands}"


def main() -> None:
    command, *arguments = sys.argv[1:] or ["--help"]
    # A game Pod starts its sidecar with flags alone, so that the image can be Muster's or Agones'.
    if command.startswith("--grpc-port="):
        command, arguments = "sidecar", [command, *arguments]
    if command in SERVICES:
        # A container's first process gets only the signals that it has a handler for, and the imports take a while.
        # Nothing needs finishing until the service installs its own handler.
        signal.signal(signal.SIGTERM, lambda _number, _frame: os._exit(0))
    if command in CLIENTS and not any(word.startswith("--kubeconfig") for word in arguments):
        _default_to_sandbox()
    if command in ("-h", "--help"):
        print(_usage())
    elif command == "--version":
        from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION

        print(f"muster {VERSION}")
    elif command in COMMANDS:
        importlib.import_module(f"muster.{command.replace('-', '_')}.cli").main(arguments)
    else:
        print(f"muster: no command named {command!r}.\n\n{_usage()}", file=sys.stderr)
        sys.exit(2)
