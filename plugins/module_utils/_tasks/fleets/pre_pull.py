"""Private. Pulls a Fleet's new images before the Fleet is changed, where no controller of Muster's would."""

from __future__ import annotations

import time
from contextlib import suppress

from ..._kube.client import Client
from ..._kube.polling import polls
from ..._kube.progress import show_progress
from ..._rules import names
from ..._rules.errors import MusterError
from ..._rules.fleets.pull_pods import PULL_POD_SELECTOR, pull_pods
from ..._rules.fleets.pulls import PULL_FAILED, awaits_pull, plan_pull, wants_pull
from ..._rules.fleets.readiness import sets_of
from ..._rules.fleets.templates import same_template
from ..._rules.kube.api_errors import ApiError, ConflictError, ForbiddenError, RefusedError
from ..._rules.kube.objects import finalizers_of, key_of, name_of
from ..._rules.kube.resources import GAMESERVER_SETS, GAMESERVERS, NODES, PODS
from ..._rules.kube.shapes import Fleet, Pod, PullRecord
from ..manifests.apply import Change


def pull_first(client: Client, seconds: int, change: Change[Fleet]) -> None:
    """Returns once the change may be stored."""
    before, fleet = change.before, change.after
    if client.dry_run or not before or not wants_pull(fleet) or same_template(before, fleet):
        return
    # Muster's controller gives each of its Fleets this finalizer, and does the pull itself.
    if names.DRAIN_FINALIZER in finalizers_of(before):
        return
    puller = _Puller(client, fleet)
    try:
        puller.run(time.monotonic() + seconds)
    except ForbiddenError as error:
        needs = "Under Agones, pre_pull needs the rights to list Nodes, and to list, create and delete Pods."
        raise MusterError(f"{puller.title} was not changed: {error} {needs}") from None
    finally:
        with suppress(ApiError):  # The next pull removes what is left, and so does the Fleet's deletion.
            puller.delete(puller.pods())


class _Puller:
    def __init__(self, client: Client, fleet: Fleet) -> None:
        self._client, self._fleet = client, fleet
        self._namespace, self.title = key_of(fleet)[0], f"Fleet {'/'.join(key_of(fleet))}"

    def run(self, deadline: float) -> None:
        client, fleet, members = self._client, self._fleet, f"{names.FLEET_LABEL}={name_of(self._fleet)}"
        if not awaits_pull(fleet, sets_of(fleet, client.list(GAMESERVER_SETS, self._namespace, labels=members))):
            return
        servers = client.list(GAMESERVERS, self._namespace, labels=members)
        # What an interrupted run left may have failed for a cause that has been mended since.
        self.delete(self.pods())
        record: PullRecord | None = None
        refusal = ""
        for _poll in polls(deadline, pause=0.5):
            nodes = {name_of(node): node for node in client.list(NODES, None)}
            pull = plan_pull(fleet, record, servers, nodes, self.pods(), time.time(), refusal)
            record = pull.record
            if record["done"]:
                return
            if pull.stall and pull.stall.reason == PULL_FAILED:
                raise self._not_changed("its images cannot be pulled", pull.stall.message)
            show_progress(f"{self.title}: {pull.progress}")
            self.delete(pull.delete)
            refusal = self._start(pull.start)
        cause = pull.stall.message if pull.stall else pull.progress
        raise self._not_changed("its images were not pulled within wait_timeout", cause)

    def pods(self) -> list[Pod]:
        labels = f"{PULL_POD_SELECTOR},{names.PULL_FOR_LABEL}={name_of(self._fleet)}"
        return self._client.list(PODS, self._namespace, labels=labels)

    def delete(self, pods: list[Pod]) -> None:
        for pod in pods:
            self._client.delete(PODS, *key_of(pod))

    def _start(self, nodes: list[str]) -> str:
        """Returns the API server's message if it refuses a Pod."""
        for node in nodes:
            small, like_the_game = pull_pods(self._fleet, node)
            try:
                with suppress(ConflictError):  # It is ours if a reply was lost.
                    try:
                        self._client.create(PODS, self._namespace, small)
                    except RefusedError:
                        self._client.create(PODS, self._namespace, like_the_game)
            except RefusedError as error:
                return str(error)
        return ""

    def _not_changed(self, why: str, cause: str) -> MusterError:
        return MusterError(f"{self.title} was not changed, because {why}: {cause}", blockers=[cause])
