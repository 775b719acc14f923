"""Tests fail a sandbox's processes as the fault runs do."""

from chaos.faults.processes import Faults

__all__ = ["Faults"]
