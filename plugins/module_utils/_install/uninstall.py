"""Private. Removing the game servers and the control plane. No step needs the controller to be alive."""

from __future__ import annotations

from contextlib import suppress
from typing import TypedDict

from .._kube.client import Client, in_parallel
from .._kube.polling import wait_until_clear
from .._kube.writes import read_and_write
from .._rules import names
from .._rules.errors import MusterError
from .._rules.install import objects as installed
from .._rules.install.objects import locate, title
from .._rules.install.preflight import matches_held_by_muster
from .._rules.kube.api_errors import NotFoundError
from .._rules.kube.objects import annotations_of, finalizers_of, is_deleting, key_of, labels_of, name_of
from .._rules.kube.patches import conditional
from .._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS, GAMESERVER_SETS, GAMESERVERS, LEASES, PODS, SECRETS
from .._rules.kube.shapes import Fleet, GameServer, GameServerSet, Object
from .._rules.servers import states
from .._rules.servers.summaries import listed
from .._tasks.runner import Module, reporting
from .._tasks.servers.shutdown import Retirement
from .carried import RECORD
from .objects import RemovalResult, everywhere, marked, removal_result
from .trial import remove_trial

_SERVICE_PODS = "app.kubernetes.io/part-of=muster,app.kubernetes.io/name in (muster-controller,muster-allocator)"
# Servers that keep running need these objects for their sidecar and for their protection from eviction.
_FOR_SERVERS = frozenset({names.SDK_SERVICE_ACCOUNT, "muster-sdk", "agones-gameserver-safe-to-evict-false"})
_CHOICES = "Set control_plane_uninstall_matches to wait, or to force to end them."
_LEASES = (names.CONTROLLER_LEASE, names.ALLOCATOR_LEASE)
_FINALIZERS = frozenset({names.DRAIN_FINALIZER, names.GAMESERVER_FINALIZER, names.LEGACY_FINALIZER})


class UninstallOptions(TypedDict):
    step: str
    namespace: str
    matches: str
    matches_timeout: int
    keep_servers: bool
    purge: bool
    wait_timeout: int


def uninstall(module: Module[UninstallOptions], client: Client) -> RemovalResult:
    uninstaller = Uninstaller(client, module.params)
    with reporting(lambda: removal_result(uninstaller.done)):
        if module.params["step"] == "empty":
            uninstaller.empty()
        else:
            uninstaller.remove()
    return removal_result(uninstaller.done)


class Uninstaller:
    def __init__(self, client: Client, params: UninstallOptions) -> None:
        self._client = client
        self._params = params
        self._retirement = Retirement(client, force=params["matches"] == "force")
        self._done: dict[str, None] = {}
        # Without this, a run on a cluster that Muster has left would remove someone else's servers.
        self._removes_servers = not params["keep_servers"] and bool(
            marked(client, [installed.CLUSTER_ROLES, *([installed.CRDS] if params["purge"] else [])])
        )

    @property
    def done(self) -> list[str]:
        return [*self._done, *(f"{title(each)} (shut down)" for each in self._retirement.retired.values())]

    def empty(self) -> None:
        """Shuts the game servers down. The services still run, so a match that we wait for can end as usual."""
        if self._removes_servers:
            self._refuse_matches(everywhere(self._client, GAMESERVERS), "nothing was changed")
            for autoscaler in everywhere(self._client, FLEET_AUTOSCALERS):
                self._delete(autoscaler)
            waits = self._params["matches"] == "wait"
            wait_until_clear(self._retire_all, self._params["matches_timeout" if waits else "wait_timeout"])
        elif self._params["keep_servers"]:
            self._spare_held_matches("nothing was changed")

    def remove(self) -> None:
        tried = remove_trial(self._client, self._params["namespace"], self._params["wait_timeout"])
        self._done |= dict.fromkeys(map(title, tried))
        for obj in marked(self._client, installed.SERVICE_KINDS, "services"):
            self._delete(obj)
        self._wait_for_pods(self._params["namespace"], _SERVICE_PODS)
        for name in _LEASES:
            if lease := self._client.get(LEASES, self._params["namespace"], name):
                self._delete(lease)
        if self._removes_servers:
            self._remove_servers()
        elif self._params["keep_servers"]:
            self._spare_held_matches("the services are stopped")
            # Agones removes a GameServer's finalizer itself, but would never remove Muster's from a Fleet or set.
            for owner in self._owners():
                self._release(owner, frozenset({names.DRAIN_FINALIZER}))
        self._distrust()
        self._remove_base()
        self._forget_carried_settings()
        if self._params["purge"]:
            for crd in marked(self._client, [installed.CRDS]):
                self._delete(crd)
            if not self._client.dry_run:
                wait_until_clear(self._crds_left, self._params["wait_timeout"])

    def _remove_base(self) -> None:
        for obj in marked(self._client, installed.BASE_KINDS):
            if not (self._params["keep_servers"] and name_of(obj) in _FOR_SERVERS):
                self._delete(obj)
            elif names.SIDECAR_SETTINGS_ANNOTATION in annotations_of(obj):
                # The modules would go on judging templates by a sidecar that no new Pod gets.
                forgotten = {"annotations": {names.SIDECAR_SETTINGS_ANNOTATION: None}}
                self._client.patch(*locate(obj), {"metadata": forgotten})
                self._done[f"{title(obj)} (the sidecar's settings)"] = None

    def _forget_carried_settings(self) -> None:
        # Servers that stay still depend on some, such as the port ranges.
        record = self._client.get(installed.CONFIG_MAPS, self._params["namespace"], RECORD)
        if record and not self._params["keep_servers"]:
            self._delete(record)

    def _owners(self) -> list[Fleet | GameServerSet]:
        return [*everywhere(self._client, FLEETS), *everywhere(self._client, GAMESERVER_SETS)]

    def _refuse_matches(self, servers: list[GameServer], state: str) -> None:
        if self._params["matches"] == "refuse" and (in_use := list(filter(states.is_in_use, servers))):
            raise MusterError(f"Matches are running on {listed(in_use)}, so Muster stays; {state}. {_CHOICES}")

    def _spare_held_matches(self, state: str) -> None:
        def held() -> str:
            servers, fleets = everywhere(self._client, GAMESERVERS), everywhere(self._client, FLEETS)
            found = matches_held_by_muster(servers, fleets, everywhere(self._client, GAMESERVER_SETS))
            cause = f"Matches of a deleted Fleet or set run on {listed(found)}, and would end without Muster"
            return f"{cause}; {state}." if found else ""

        if self._params["matches"] == "refuse" and (cause := held()):
            raise MusterError(f"{cause} {_CHOICES}")
        if self._params["matches"] == "wait" and not self._client.dry_run:
            wait_until_clear(held, self._params["matches_timeout"])

    def _retire_all(self) -> str:
        for owner in self._owners():
            if owner["spec"].get("replicas"):
                with suppress(NotFoundError):
                    self._client.patch(*locate(owner), {"spec": {"replicas": 0}})
                self._done[f"{title(owner)} (scaled to 0)"] = None
        staying = [each for each in everywhere(self._client, GAMESERVERS) if not states.is_leaving(each)]
        spared = self._retirement.retire(staying)
        self._refuse_matches(spared, "one began just now, and the fleets are at 0 replicas")
        if self._client.dry_run or not staying:
            return ""
        cause = f"matches are running on {listed(spared)}" if spared else f"new servers appear: {listed(staying)}"
        return f"{cause}. Muster stays, with the fleets at 0 replicas."

    def _remove_servers(self) -> None:
        # The controller may have made more before it stopped.
        wait_until_clear(self._retire_all, self._params["wait_timeout"])
        for obj in self._owners():
            self._discard(obj)
        in_parallel(self._discard, list(filter(states.is_leaving, everywhere(self._client, GAMESERVERS))))
        # The sidecars need their account until they have gone.
        self._wait_for_pods(None, f"{names.ROLE_LABEL}=gameserver")

    def _discard(self, obj: Object) -> None:
        self._delete(obj)
        self._release(obj, _FINALIZERS)

    def _delete(self, obj: Object) -> None:
        if not is_deleting(obj) and self._client.delete(*locate(obj), preconditions={"uid": obj["metadata"]["uid"]}):
            self._done[title(obj)] = None

    def _release(self, obj: Object, ours: frozenset[str]) -> None:
        def attempt(current: Object | None, maybe_written: bool) -> None:
            if current and ours.intersection(finalizers_of(current)):
                others = [each for each in finalizers_of(current) if each not in ours]
                self._client.patch(*locate(obj), conditional(current, {"metadata": {"finalizers": others}}))
            elif not maybe_written:
                return
            self._done[f"{title(obj)} (finalizer)"] = None

        read_and_write(lambda: self._client.get(*locate(obj)), attempt)

    def _distrust(self) -> None:
        """Takes our entries out of a list of issuers that someone else keeps."""
        secret = self._client.get(SECRETS, self._params["namespace"], installed.CLIENT_CA_SECRET)
        entries = {installed.OWN_ISSUER, installed.SUPPLIED_ISSUERS} & set(installed.secret_data(secret))
        if secret and entries and installed.PART_LABEL not in labels_of(secret):
            self._client.patch(SECRETS, *key_of(secret), {"data": dict.fromkeys(entries)})
            self._done[f"{title(secret)} (Muster's entries)"] = None

    def _wait_for_pods(self, namespace: str | None, labels: str) -> None:
        def left() -> str:
            pods = self._client.list(PODS, namespace, labels=labels)
            return f"these Pods are still there: {listed(pods)}. Run again once they have gone." if pods else ""

        if not self._client.dry_run:
            wait_until_clear(left, self._params["wait_timeout"])

    def _crds_left(self) -> str:
        crds = marked(self._client, [installed.CRDS])
        return f"a finalizer that is not Muster's holds an object of {listed(crds)}." if crds else ""
