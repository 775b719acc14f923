"""The shapes of the objects that Muster knows."""

from __future__ import annotations

from typing import Any, TypeAlias

Object: TypeAlias = dict[str, Any]
GameServer: TypeAlias = dict[str, Any]
GameServerSet: TypeAlias = dict[str, Any]
Fleet: TypeAlias = dict[str, Any]
FleetAutoscaler: TypeAlias = dict[str, Any]
Pod: TypeAlias = dict[str, Any]
Node: TypeAlias = dict[str, Any]
Lease: TypeAlias = dict[str, Any]
Secret: TypeAlias = dict[str, Any]
AllocationPolicy: TypeAlias = dict[str, Any]
