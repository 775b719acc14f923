"""Pulling a new build's images before its rollout: on which nodes, and when the rollout may begin.

The new build gets no set until then. The record of the pull is in the Fleet's status, and a Pod is deleted only once
that record holds its outcome, so a restart loses nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from .. import names
from ..kube.conditions import Condition
from ..kube.nodes import is_closing, is_healthy
from ..kube.objects import annotations_of, dig, is_deleting, labels_of, name_of
from ..kube.shapes import Fleet, GameServer, GameServerSet, Node, Pod, PullRecord
from ..kube.timestamps import parse_timestamp
from ..nodes.placement import admits
from ..servers import states
from ..servers.pods.pod import pod_spec_of
from ..servers.pods.tolerations import lasting_tolerations
from .pull_pods import build_of, has_pulled, pull_error, was_turned_away
from .rollout import RETIRING, STANDBY, progress_deadline
from .templates import active_set, age_rank, server_spec_of

PULLING = "PullingImages"
PULL_FAILED = "ImagePullFailed"
AT_ONCE = 20

# This is less than AT_ONCE, so that the nodes that will be left out cannot keep the others from their turn.
_MOST_LEFT_OUT = 10
_STAND_INS = 2
_NODES_SHOWN = 5


@dataclass(frozen=True)
class Pull:
    record: PullRecord
    delete: list[Pod]
    start: list[str] = field(default_factory=list)
    """The nodes that get a Pod now."""
    progress: str = ""
    stall: Condition | None = None


def wants_pull(fleet: Fleet) -> bool:
    return annotations_of(fleet).get(names.PRE_PULL_ANNOTATION) == "true"


def awaits_pull(fleet: Fleet, sets: Sequence[GameServerSet]) -> bool:
    """A new Fleet has no build to protect, and a return to a set that still exists must not be held up."""
    live = [each for each in sets if not is_deleting(each)]
    return wants_pull(fleet) and not is_deleting(fleet) and bool(live) and active_set(fleet, live) is None


def as_released(fleet: Fleet, sets: Sequence[GameServerSet]) -> Fleet:
    """The Fleet by which its sets are sized. Until the pull is done, that has the template from before the change."""
    if not awaits_pull(fleet, sets) or _record_for(fleet, dig(fleet, "status", "prePull"))["done"]:
        return fleet

    def rank(each: GameServerSet) -> tuple[bool, tuple[str, str]]:
        # After a rollback, the set that was current is not the newest.
        return annotations_of(each).get(names.ROLLOUT_ANNOTATION) not in (RETIRING, STANDBY), age_rank(each)

    current = max((each for each in sets if not is_deleting(each)), key=rank)
    return fleet | {"spec": fleet["spec"] | {"template": current["spec"]["template"]}}


def plan_pull(
    fleet: Fleet,
    stored: PullRecord | None,
    servers: Iterable[GameServer],
    nodes: Mapping[str, Node],
    pods: Sequence[Pod],
    now: float,
    refusal: str = "",
) -> Pull:
    """`pods` are the Fleet's pulling Pods. `refusal` is the API server's message, if it has just refused one."""
    before = _record_for(fleet, stored)
    if before["done"]:
        return Pull(before, list(pods), progress="the images are pulled")
    try:
        return _next_step(fleet, before, servers, nodes, pods, now, refusal)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        # The CRD does not check the template's node constraints in full, and the old build must go on.
        stall = Condition("Stalled", True, PULL_FAILED, f"the template's node constraints cannot be read: {error!r}")
        return Pull(before, list(pods), progress=stall.message, stall=stall)


def _next_step(
    fleet: Fleet,
    before: PullRecord,
    servers: Iterable[GameServer],
    nodes: Mapping[str, Node],
    pods: Sequence[Pod],
    now: float,
    refusal: str,
) -> Pull:
    of_this_build = (pod for pod in pods if labels_of(pod).get(names.PULL_BUILD_LABEL) == before["build"])
    ours = {node: pod for pod in of_this_build if (node := pod["spec"].get("nodeName"))}
    created = (parse_timestamp(pod["metadata"]["creationTimestamp"]) or now for pod in ours.values())
    tried_at = int(max([before.get("triedAt", 0), *created]))
    pulled = {*before["pulled"], *(node for node, pod in ours.items() if has_pulled(pod))}
    full = {*before["full"], *(node for node, pod in ours.items() if was_turned_away(pod))}
    settled, seconds = pulled | full, progress_deadline(fleet)

    def is_late(node: str) -> bool:
        return node in ours and now >= (parse_timestamp(ours[node]["metadata"]["creationTimestamp"]) or now) + seconds

    hosts = {states.node_of(each): each for each in servers if not states.is_leaving(each)}
    usable = sorted(name for name, server in hosts.items() if _may_run_on(nodes.get(name), fleet, server))
    todo = [name for name in usable if name not in settled]
    if not pulled and all(map(is_late, todo)):
        others = (name for name in sorted(nodes.keys() - hosts.keys() - full) if _may_run_on(nodes[name], fleet))
        todo += _stand_ins(others, is_late)

    late = list(filter(is_late, todo))
    spare = min(max(len(usable) // 10, 1), _MOST_LEFT_OUT)
    if pulled:
        done = len(todo) == len(late) <= spare
    else:
        # If every node seems to be down, the view is more likely wrong than the nodes.
        done = not todo and not tried_at and (not nodes or any(map(is_healthy, nodes.values())))

    # A Pod whose outcome is not stored yet stays, since it is the only record of that.
    needed = {*todo, *settled} - {*before["pulled"], *before["full"]}
    kept = {name_of(pod) for node, pod in ours.items() if node in needed}
    errors = [error for node in todo if node in ours and (error := pull_error(ours[node]))]
    progress = f"{len(pulled)} of {len(pulled) + len(todo)} nodes have the new images"

    stall = None
    if errors and (len(errors) > spare or (not pulled and len(errors) == len(todo))):
        stall = Condition("Stalled", True, PULL_FAILED, _with_count(errors))
    elif refusal and all(map(is_late, ours)) and not done:
        # A quota may have room again in a moment, so a wait does not give up over it.
        reason = "PodRefused" if "exceeded quota" in refusal else PULL_FAILED
        stall = Condition("Stalled", True, reason, f"the Pod that pulls the images was refused: {refusal}")
    elif late and (len(late) > spare or not pulled):
        cause = _with_count(errors) if errors else f"still pulling on {_listed(late)}"
        stall = Condition("Stalled", True, "ProgressDeadlineExceeded", f"not pulled after {seconds} s: {cause}")
    elif tried_at and not pulled and not todo:
        cause = f"turned away by {_listed(sorted(full))}" if full else "its nodes are down or cordoned"
        stall = Condition("Stalled", True, PULL_FAILED, f"no node can prove the images now: {cause}")
        if now >= tried_at + seconds:
            full = set()
    if done and (left_out := sorted({*todo, *full})):
        progress += f"; left out: {_listed(left_out)}"
    return Pull(
        {"build": before["build"], "pulled": sorted(pulled), "full": sorted(full), "done": done, "triedAt": tried_at},
        [pod for pod in pods if name_of(pod) not in kept],
        [node for node in todo if node not in ours][: max(AT_ONCE - len(kept), 0)],
        f"{progress}; {_with_count(errors)}" if errors else progress,
        stall,
    )


def reported_progress(fleet: Fleet) -> str | None:
    """How the pull stands, if Muster's controller says that the rollout waits for one."""
    return _reported(fleet, "Progressing", PULLING)


def reported_failure(fleet: Fleet) -> str | None:
    return _reported(fleet, "Stalled", PULL_FAILED)


def _reported(fleet: Fleet, kind: str, reason: str) -> str | None:
    wanted = {"type": kind, "reason": reason, "observedGeneration": fleet["metadata"].get("generation")}
    conditions = dig(fleet, "status", "conditions") or ()
    return next((str(each.get("message")) for each in conditions if wanted.items() <= each.items()), None)


def _record_for(fleet: Fleet, stored: PullRecord | None) -> PullRecord:
    fresh: PullRecord = {"build": build_of(fleet), "pulled": [], "full": [], "done": False}
    return fresh | stored if stored and stored.get("build") == fresh["build"] else fresh


def _may_run_on(node: Node | None, fleet: Fleet, neighbour: GameServer | None = None) -> bool:
    """Whether a server of the new build could start there. `neighbour` shows what tolerations admission adds."""
    if node is None or is_closing(node) or not is_healthy(node):
        return False
    spec = server_spec_of(fleet)
    if named := pod_spec_of(spec).get("nodeName"):
        return named == name_of(node)
    tolerations = lasting_tolerations({"metadata": neighbour["metadata"] if neighbour else {}, "spec": spec})
    return admits(node, pod_spec_of(spec) | {"tolerations": tolerations})


def _stand_ins(others: Iterable[str], is_late: Callable[[str], bool]) -> list[str]:
    """Nodes on which to prove the images when none of the Fleet's own can. The next is asked only if one is late."""
    chosen = []
    for node in islice(others, _STAND_INS):
        chosen.append(node)
        if not is_late(node):
            break
    return chosen


def _with_count(errors: Sequence[str]) -> str:
    return errors[0] + (f" ({len(errors)} nodes fail)" if len(errors) > 1 else "")


def _listed(nodes: Sequence[str]) -> str:
    more = len(nodes) - _NODES_SHOWN
    return ", ".join(nodes[:_NODES_SHOWN]) + (f" and {more} more" if more > 0 else "")
