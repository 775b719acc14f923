"""The rights that the control_plane role needs for each of its playbooks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..kube import resources
from ..kube.resources import Resource
from ..kube.shapes import Object
from . import objects as installed

Right = tuple[str, str, str]
"""A verb, an API group and a resource. The role needs each right in all namespaces."""

_GAME_KINDS = (resources.FLEETS, resources.GAMESERVER_SETS, resources.GAMESERVERS, resources.FLEET_AUTOSCALERS)


def needed_rights(purpose: str) -> list[Right]:
    own = (*installed.SERVICE_KINDS, *installed.BASE_KINDS, installed.CRDS)
    needs: list[tuple[str, Sequence[Resource[Object]]]] = [
        ("get list", own),
        ("list", (*installed.WEBHOOK_KINDS, resources.LEASES, resources.PODS, *_GAME_KINDS)),
    ]
    if purpose in ("uninstall", "leave"):
        needs += [
            ("get delete", (*own, resources.LEASES)),
            ("get patch delete", _GAME_KINDS),
            ("patch", (resources.SECRETS,)),
        ]
    else:
        needs += [
            ("get create patch", (*own, resources.NAMESPACES)),
            ("delete", installed.SERVICE_KINDS + (installed.WEBHOOK_KINDS if purpose == "takeover" else ())),
            ("bind escalate", (installed.CLUSTER_ROLES, installed.ROLES)),
            # An earlier release let the allocator read every Secret.
            ("delete", (installed.ROLE_BINDINGS, installed.CLUSTER_ROLES)),
            ("list", (resources.ALLOCATION_POLICIES,)),
        ]
    if purpose == "upgrade":
        needs.append(("get patch", (resources.FLEETS,)))
    return sorted(
        {
            (verb, kind.api_version.rpartition("/")[0], kind.plural)
            for verbs, kinds in needs
            for verb in verbs.split()
            for kind in kinds
        }
    )


def rights_problems(refused: Iterable[Right]) -> Iterator[str]:
    missing: dict[str, list[str]] = {}
    for verb, group, plural in refused:
        missing.setdefault(f"{plural}.{group}".rstrip("."), []).append(verb)
    for kind, verbs in sorted(missing.items()):
        yield f"These credentials need the right to {', '.join(verbs)} {kind}, cluster-wide."
