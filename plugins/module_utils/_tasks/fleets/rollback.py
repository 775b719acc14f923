"""Private. Gives a Fleet whose rollout did not finish the template that this task replaced."""

from __future__ import annotations

from ..._kube.client import Client
from ..._kube.decoding import reaches_a_cut
from ..._kube.writes import read_and_write
from ..._rules import names
from ..._rules.errors import MusterError
from ..._rules.fleets import pulls, readiness
from ..._rules.fleets.templates import active_set, same_template
from ..._rules.fleets.trials import is_known_to_start
from ..._rules.kube.objects import is_deleting, key_of, name_of
from ..._rules.kube.resources import FLEETS, GAMESERVER_SETS, GAMESERVERS
from ..._rules.kube.shapes import Fleet
from ..._rules.manifests.updates import rollback_patch
from ..manifests.apply import Change
from ..manifests.present_absent import Applied


def roll_back_all(client: Client, applied: Applied[Fleet]) -> tuple[list[str], str]:
    """Returns the names of the Fleets that were rolled back, and a sentence for the task's message."""
    restored: list[str] = []
    try:
        for at, change in enumerate(applied.changes):
            if fleet := _roll_back(client, change):
                applied.objects[at] = fleet
                restored.append(name_of(fleet))
    except MusterError as failure:
        return restored, f"The rollback failed too: {failure}"
    return restored, f"Rolled back: {', '.join(restored)}." if restored else "Nothing was this task's to roll back."


def _roll_back(client: Client, change: Change[Fleet]) -> Fleet | None:
    """Returns the Fleet if it was rolled back. Its size and all else stay as they are."""
    before = change.before
    if before is None or same_template(before, change.after):
        return None
    namespace, name = key_of(before)

    def attempt(fleet: Fleet | None, maybe_written: bool) -> Fleet | None:
        if fleet is None or is_deleting(fleet) or fleet["metadata"]["uid"] != before["metadata"]["uid"]:
            return None
        if maybe_written and same_template(fleet, before):
            return fleet
        # A template that someone else has applied since is not this task's to undo.
        if not same_template(fleet, change.after):
            return None
        members = f"{names.FLEET_LABEL}={name}"
        sets = client.list(GAMESERVER_SETS, namespace, labels=members)
        servers = client.list(GAMESERVERS, namespace, labels=members)
        found = readiness.assess(fleet, sets, servers)
        is_proven = found.ready or not found.replicas or is_known_to_start(active_set(fleet, sets))
        if found.reached and is_proven and not pulls.reported_progress(fleet):
            return None
        patch = rollback_patch(fleet, before)
        if reaches_a_cut(patch):
            raise MusterError(f"the earlier template of {name} was nested too deeply to be read, so apply it yourself.")
        return client.patch(FLEETS, namespace, name, patch)

    return read_and_write(lambda: client.get(FLEETS, namespace, name), attempt)
