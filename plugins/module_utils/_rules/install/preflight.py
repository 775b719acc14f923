"""What stands in the way of installing on a cluster, of taking one over from Agones, or of leaving one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..kube.objects import controller_of, dig, is_deleting
from ..kube.shapes import Fleet, GameServer, GameServerSet, Lease, Object, Unstructured
from ..kube.timestamps import parse_timestamp
from ..servers.states import is_in_use
from .objects import title

# The first release whose admission policies have the `format` library.
OLDEST_KUBERNETES = (1, 32)


@dataclass(frozen=True)
class Upstream:
    """The parts of Agones' own control plane that are in a cluster."""

    deployments: list[Unstructured]
    hooks: list[Unstructured]
    """Its webhook configurations and its APIService."""
    running: list[Object]
    """Its Pods, and its Lease while that is held."""

    @property
    def scaled_up(self) -> list[Unstructured]:
        return [each for each in self.deployments if each["spec"]["replicas"]]

    @property
    def signs(self) -> list[str]:
        """The titles of the objects that show that Agones can still act. Empty if it cannot."""
        return [title(each) for each in self.scaled_up + self.hooks or self.running]


def version_problems(git_version: str) -> Iterator[str]:
    match = re.match(r"v?(\d+)\.(\d+)", git_version)
    if not match or (int(match[1]), int(match[2])) < OLDEST_KUBERNETES:
        oldest = ".".join(map(str, OLDEST_KUBERNETES))
        yield f"The cluster runs Kubernetes {git_version}; upgrade it to {oldest} or later."


def is_held(lease: Lease | None, now: float) -> bool:
    renewed = parse_timestamp(dig(lease, "spec", "renewTime"))
    seconds = dig(lease, "spec", "leaseDurationSeconds") or 0
    return bool(dig(lease, "spec", "holderIdentity") and renewed and renewed + seconds > now)


def installation_problems(home: str, runtimes: Sequence[str], namespace: str, runtime: str) -> Iterator[str]:
    """Compares the namespace and runtime of the Muster that is installed with those that the role was given."""
    if home != namespace:
        yield f"Muster is installed in namespace {home}. Set control_plane_namespace to that."
    for found in runtimes:
        if found != runtime:
            yield (
                f"Muster is installed with control_plane_runtime={found}. Set that; to change it, "
                "first run muster.agones.uninstall with control_plane_uninstall_keep_servers=true."
            )


def rival_problems(upstream: Upstream, purpose: str) -> Iterator[str]:
    """Two control planes must never act on the same servers."""
    if upstream.signs and purpose != "leave":
        advice = (
            "The game servers may be its own; set control_plane_uninstall_keep_servers=true to remove only Muster."
            if purpose == "uninstall"
            else "Run muster.agones.takeover to replace it."
        )
        yield f"Another control plane, Agones, is present ({', '.join(upstream.signs)}). {advice}"


def stopping_problems(upstream: Upstream, *, has_crd: bool, stopped_by_hand: bool) -> Iterator[str]:
    """A takeover needs an Agones that the role can stop, or that is stopped already."""
    if not has_crd:
        yield "Agones is not installed here. Run muster.agones.install, or check the kubeconfig's context."
    elif upstream.signs and not upstream.deployments and not stopped_by_hand:
        yield (
            "Agones' controllers are not Deployments of this cluster, so the role cannot stop them. "
            "Stop them, then set control_plane_takeover_stopped_by_hand=true."
        )


def matches_held_by_muster(
    servers: Sequence[GameServer], fleets: Sequence[Fleet], sets: Sequence[GameServerSet]
) -> list[GameServer]:
    """Finds the matches whose Fleet or set was deleted. Without Muster, Kubernetes would delete their servers."""
    lasting: set[str] = set()

    def is_collected(obj: Object) -> bool:
        owner = controller_of(obj)
        return bool(owner and owner["kind"] in ("Fleet", "GameServerSet") and owner["uid"] not in lasting)

    for owner in (*fleets, *sets):
        if not is_deleting(owner) and not is_collected(owner):
            lasting.add(owner["metadata"]["uid"])
    return [server for server in servers if is_in_use(server) and is_collected(server)]
