"""`muster allocator`."""

import ipaddress
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from muster.allocator.errors import HTTP_STATUS, Code
from muster.allocator.service import serve
from muster.allocator.settings import Certificate, Settings
from muster.service import flags
from muster.service.logs import Level
from muster.service.runtime import run_service


def allocator(
    kubeconfig: flags.Kubeconfig = None,
    system_namespace: flags.SystemNamespace = SYSTEM_NAMESPACE,
    address: flags.Address = "127.0.0.1",
    http_port: Annotated[int, Option(min=1, max=65535, help="Serves REST and gRPC.")] = 8443,
    grpc_port: Annotated[int | None, Option(min=1, max=65535, help="A second port that does the same.")] = None,
    health_port: flags.HealthPort = 8080,
    tls_cert: Annotated[Path | None, Option(help="The server's certificate chain. Reloaded on change.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its private key.")] = None,
    tls_endorsements: Annotated[
        Path | None,
        # The role sets the variable, because an earlier image would refuse the flag and could not be rolled back to.
        Option(envvar="MUSTER_TLS_ENDORSEMENTS", help="A folder of certificates that vouch for its issuer."),
    ] = None,
    client_ca: Annotated[Path | None, Option(help="Issuers of client certificates: a file or a folder.")] = None,
    disable_mtls: Annotated[bool, Option("--disable-mtls", help="Let anyone allocate, over TLS.")] = False,
    disable_tls: Annotated[bool, Option("--disable-tls", help="Let anyone allocate, in plain text.")] = False,
    api_port: Annotated[int | None, Option(min=1, max=65535, help="Serves GameServerAllocation to Kubernetes.")] = None,
    api_tls_cert: Annotated[Path | None, Option(help="The certificate for --api-port. Reloaded on change.")] = None,
    api_tls_key: Annotated[Path | None, Option(help="Its private key.")] = None,
    peer_address: Annotated[
        str | None, Option(help="Where other replicas reach this one; by default --address.")
    ] = None,
    peer_port: Annotated[int, Option(min=0, max=65535, help="For other replicas; by default a free port.")] = 0,
    http_unallocated_status_code: Annotated[int, Option(help="The status when no server matches.")] = 429,
    max_waiting: Annotated[int, Option(min=1, help="Requests in hand, past which more are refused at once.")] = 1024,
    max_queued: Annotated[int, Option(min=1, help="The same for requests with waitSeconds.")] = 5000,
    max_writes: Annotated[int, Option(min=1, max=128, help="Writes sent to the API server at once.")] = 64,
    lease_seconds: Annotated[int, Option(min=2, help="How long the others wait for a silent leader.")] = 3,
    drain_seconds: Annotated[float, Option(min=0, help="After SIGTERM, serve this long while not ready.")] = 0,
    log_level: flags.LogLevel = Level.INFO,
) -> None:
    """Serve the allocation API. Of several replicas one decides, and the others forward to it."""
    if not disable_tls and not disable_mtls and not client_ca:
        raise BadParameter(
            "give it with --tls-cert and --tls-key, or pass --disable-mtls or --disable-tls", param_hint="--client-ca"
        )
    settings = Settings(
        kubeconfig=kubeconfig,
        system_namespace=system_namespace,
        address=address,
        ports=frozenset({http_port, grpc_port or http_port}),
        health_port=health_port,
        certificate=None if disable_tls else _certificate(tls_cert, tls_key, "--tls"),
        endorsements=tls_endorsements,
        client_ca=None if disable_mtls else client_ca,
        api_port=api_port,
        api_certificate=_certificate(api_tls_cert, api_tls_key, "--api-tls") if api_port else None,
        peer_address=_reachable(peer_address or address),
        peer_port=peer_port,
        unallocated=_code_for(http_unallocated_status_code),
        max_waiting=max_waiting,
        max_queued=max_queued,
        max_writes=max_writes,
        lease_seconds=lease_seconds,
        drain_seconds=drain_seconds,
    )
    run_service("allocator", partial(serve, settings), log_level.number)


def _certificate(chain: Path | None, key: Path | None, prefix: str) -> Certificate:
    if chain is None or key is None:
        raise BadParameter("give both, as PEM files", param_hint=f"{prefix}-cert and {prefix}-key")
    return Certificate(chain, key)


def _reachable(address: str) -> str:
    with suppress(ValueError):  # a host name
        if ipaddress.ip_address(address).is_unspecified:
            raise BadParameter(
                f"other replicas cannot call {address}; give this one's own", param_hint="--peer-address"
            )
    return address


def _code_for(status: int) -> Code:
    codes = {number: code for code, number in reversed(HTTP_STATUS.items())}
    if status not in codes:
        raise BadParameter(f"use one of {sorted(codes)}", param_hint="--http-unallocated-status-code")
    return codes[status]


def main(arguments: list[str]) -> None:
    flags.run_command("allocator", allocator, arguments)
