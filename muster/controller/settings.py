"""What an operator configures."""

from collections.abc import Mapping
from dataclasses import dataclass

from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.sidecar_settings import Sidecar


@dataclass(frozen=True)
class Settings:
    sidecar: Sidecar
    port_ranges: Mapping[str, tuple[int, int]]
