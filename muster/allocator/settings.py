"""What an operator configures."""

from dataclasses import dataclass
from pathlib import Path

from muster.allocator.errors import Code


@dataclass(frozen=True)
class Certificate:
    chain: Path
    key: Path


@dataclass(frozen=True)
class Settings:
    kubeconfig: Path | None
    system_namespace: str
    address: str
    ports: frozenset[int]
    health_port: int
    certificate: Certificate | None
    endorsements: Path | None
    client_ca: Path | None
    api_port: int | None
    api_certificate: Certificate | None
    peer_address: str
    peer_port: int
    unallocated: Code
    max_waiting: int
    max_queued: int
    max_writes: int
    lease_seconds: int
    drain_seconds: float
