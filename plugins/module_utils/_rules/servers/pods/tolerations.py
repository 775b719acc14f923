"""Which taints a server's Pod tolerates, as far as that can be told from the server alone.

A RuntimeClass or an admission webhook may give the Pod tolerations that the template lacks. Where those matter, the
controller copies them into an annotation, so that the allocator needs no Pods.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import cast

from ... import names
from ...kube.nodes import taints_of
from ...kube.objects import annotations_of, dig
from ...kube.shapes import GameServer, Node, Pod, Taint, Toleration


def tolerates(tolerations: Iterable[Toleration], taint: Taint) -> bool:
    return any(
        each.get("effect") in (None, "", taint["effect"])
        and each.get("key") in (None, "", taint["key"])
        and (each.get("operator") == "Exists" or (each.get("value") or "") == (taint.get("value") or ""))
        for each in tolerations
    )


def lasting(tolerations: object) -> list[Toleration]:
    """Leaves out those with `tolerationSeconds`, which only delay an eviction. The input may be unchecked."""
    entries = tolerations if isinstance(tolerations, list) else []
    return [
        cast("Toleration", each) for each in entries if isinstance(each, dict) and each.get("tolerationSeconds") is None
    ]


def lasting_tolerations(server: GameServer) -> list[Toleration]:
    try:
        copied = json.loads(annotations_of(server).get(names.TOLERATIONS_ANNOTATION, "[]"))
    except (ValueError, RecursionError):
        copied = []
    return lasting(dig(server, "spec", "template", "spec", "tolerations")) + lasting(copied)


def missing_tolerations(server: GameServer, pod: Pod, node: Node | None) -> dict[str, str]:
    """The annotation to write if the Pod tolerates one of its node's taints and the server does not show that."""
    if node is None or not taints_of(node):
        return {}
    actual, known = lasting(pod["spec"].get("tolerations")), lasting_tolerations(server)
    if any(tolerates(actual, taint) and not tolerates(known, taint) for taint in taints_of(node)):
        return {names.TOLERATIONS_ANNOTATION: json.dumps(actual, sort_keys=True, separators=(",", ":"))}
    return {}
