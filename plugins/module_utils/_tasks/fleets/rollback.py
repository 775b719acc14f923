"""Private. Gives a Fleet whose rollout did not finish the template that this task replaced."""

from __future__ import annotations

from ..._kube.client import Client, retry_conflicts
from ..._rules import names
from ..._rules.fleets import readiness
from ..._rules.fleets.templates import same_template
from ..._rules.kube.objects import Json, is_deleting, key_of
from ..._rules.kube.patches import conditional, difference
from ..._rules.kube.resources import FLEETS, GAMESERVER_SETS, GAMESERVERS
from ..._rules.manifests.merging import record_with_template_of
from ..manifests.apply import Change


def roll_back(client: Client, change: Change) -> Json | None:
    """The Fleet, if it was rolled back. Its size and all else stay as they are."""
    before = change.before
    if before is None or same_template(before, change.after):
        return None
    namespace, name = key_of(before)

    def attempt() -> Json | None:
        fleet = client.get(FLEETS, namespace, name)
        if fleet is None or is_deleting(fleet) or fleet["metadata"]["uid"] != before["metadata"]["uid"]:
            return None
        # A template that someone else has applied since is not this task's to undo.
        if not same_template(fleet, change.after):
            return None
        sets, servers = (
            client.list(kind, namespace, labels=f"{names.FLEET_LABEL}={name}")
            for kind in (GAMESERVER_SETS, GAMESERVERS)
        )
        if readiness.assess(fleet, sets, servers).reached:
            return None
        patch = {
            "metadata": {"annotations": {names.APPLIED_FIELDS_ANNOTATION: record_with_template_of(before, fleet)}},
            "spec": {"template": difference(fleet["spec"]["template"], before["spec"]["template"])},
        }
        return client.patch(FLEETS, namespace, name, conditional(fleet, patch))

    return retry_conflicts(attempt)
