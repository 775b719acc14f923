"""Names that are stored in a cluster. Each is a compatibility promise: add, never rename."""

from __future__ import annotations

from typing import Final

VERSION: Final = "0.1.0"
AGONES_VERSION: Final = "1.60.0"
API_VERSION: Final = "agones.dev/v1"

FLEET_LABEL: Final = "agones.dev/fleet"
SET_LABEL: Final = "agones.dev/gameserverset"
ROLE_LABEL: Final = "agones.dev/role"
GAMESERVER_LABEL: Final = "agones.dev/gameserver"
SAFE_TO_EVICT_LABEL: Final = "agones.dev/safe-to-evict"
HOSTNAME_LABEL: Final = "kubernetes.io/hostname"
REQUEST_LABEL_PREFIX: Final = "muster/request-"

AUTOSCALER_EVICT_ANNOTATION: Final = "cluster-autoscaler.kubernetes.io/safe-to-evict"
KARPENTER_ANNOTATION: Final = "karpenter.sh/do-not-disrupt"
# "true" on a Pod that has Karpenter's annotation only because it has the cluster autoscaler's.
KARPENTER_MIRRORED_ANNOTATION: Final = "muster/do-not-disrupt-mirrored"
CONTAINER_ANNOTATION: Final = "agones.dev/container"
SDK_VERSION_ANNOTATION: Final = "agones.dev/sdk-version"
PASSTHROUGH_ANNOTATION: Final = "agones.dev/container-passthrough-port-assignment"
ERRORED_AT_ANNOTATION: Final = "agones.dev/errored-at"
LAST_ALLOCATED_ANNOTATION: Final = "agones.dev/last-allocated"
DEV_ADDRESS_ANNOTATION: Final = "agones.dev/dev-address"
# Why a server is Error or Unhealthy, for people.
REASON_ANNOTATION: Final = "muster/reason"
# "true" on a starting server whose Pod Kubernetes still shows as Pending. It does not turn Ready meanwhile.
POD_PENDING_ANNOTATION: Final = "muster/pod-pending"
# Why the control plane cannot handle an object. A server that has it is not allocated.
SET_ASIDE_ANNOTATION: Final = "muster/set-aside"
# "true" on a server in use whose node no longer has the address that players were given.
ADDRESS_CHANGED_LABEL: Final = "muster/address-changed"
# "true" on an Allocated server whose caller never got the reply.
UNDELIVERED_LABEL: Final = "muster/undelivered"
# The name of the set of files that an object came from. The manifests module prunes by it.
MANIFESTS_LABEL: Final = "muster/manifests"
TRIAL_OF_LABEL: Final = "muster/trial-of"
TRIED_ANNOTATION: Final = "muster/tried"
# The tolerations of a server's Pod, as JSON, where admission has added one that matters.
TOLERATIONS_ANNOTATION: Final = "muster/tolerations"
# How often a server got other host ports, and the uid of the Pod that had the old ones.
PORT_CHANGES_ANNOTATION: Final = "muster/port-changes"
# How many times a server has moved into Allocated, and the last allocation that this count includes.
ALLOCATIONS_ANNOTATION: Final = "muster/allocations"
COUNTED_ANNOTATION: Final = "muster/counted"
# The last allocation that a server's request ids are known to belong to.
REQUESTED_AT_ANNOTATION: Final = "muster/requested-at"
# The allocators' latest writes, by which one recognises its own when the reply is lost.
WRITES_ANNOTATION: Final = "muster/writes"
# On a Fleet: how long a server may take to turn Ready before the Fleet is Stalled.
PROGRESS_DEADLINE_ANNOTATION: Final = "muster/progress-deadline-seconds"
# "true" on a Fleet: a rollout first pulls its images. The labels are on the Pods that do so.
PRE_PULL_ANNOTATION: Final = "muster/pre-pull"
PULL_FOR_LABEL: Final = "muster/pull-for"
PULL_BUILD_LABEL: Final = "muster/pull-build"
# The labels and annotations that the current match wants on its Pod, as JSON.
POD_METADATA_ANNOTATION: Final = "muster/pod-metadata"
# Names the sidecar's last write, so that it can tell whether one with no reply was stored.
SDK_WRITE_ANNOTATION: Final = "muster/sdk-write"
# A set's part in a rollout: growing, standby or retiring.
ROLLOUT_ANNOTATION: Final = "muster/rollout"
# "true" on a Fleet or set: deleting it ends its matches.
END_MATCHES_ANNOTATION: Final = "muster/end-matches-on-delete"
# The names of the fields that a module last applied, as JSON with a version.
APPLIED_FIELDS_ANNOTATION: Final = "muster/applied-fields"
# On a Lease named after a request id: the server that all module runs with that id try, as JSON with a version.
CLAIM_ANNOTATION: Final = "muster/claim"
# On a Node that is being emptied: a NoSchedule taint, and what was asked for, as JSON with a version.
DRAINING_TAINT: Final = "muster/draining"
DRAIN_RECORD_ANNOTATION: Final = "muster/closure"
# On a Node: the id of the last maintenance that it finished.
MAINTAINED_ANNOTATION: Final = "muster/maintained"
# On a server in use: when the drain of its node stops waiting for it, in RFC 3339.
DRAIN_DEADLINE_ANNOTATION: Final = "muster/drain-deadline"
# The limits on a server's life, and the two settings that go with them.
CLAIM_SECONDS_ANNOTATION: Final = "muster/claim-seconds"
EMPTY_SECONDS_ANNOTATION: Final = "muster/empty-seconds"
MAX_MATCH_SECONDS_ANNOTATION: Final = "muster/max-match-seconds"
MAX_IDLE_SECONDS_ANNOTATION: Final = "muster/max-idle-seconds"
PLAYERS_ANNOTATION: Final = "muster/players"
WHEN_EMPTY_ANNOTATION: Final = "muster/when-empty"
# Starts the labels and annotations that a game sets.
SDK_KEY_PREFIX: Final = "agones.dev/sdk-"
# How a match is claimed: by a matchmaker or playbook, by its game, and by its sidecar if the game's mark is not new.
CLAIMED_ANNOTATION: Final = "muster/claimed"
GAME_CLAIM_KEY: Final = "agones.dev/sdk-claimed"
GAME_CLAIM_TIME_ANNOTATION: Final = "agones.dev/sdk-claimed-at"
# What is known of the current match, as JSON with a version.
MATCH_ANNOTATION: Final = "muster/match"
# The last allocation whose claim is known to be removed. Only match_limits needs that.
CLEARED_ANNOTATION: Final = "muster/cleared"
# When the match reaches its longest time, and since when a server has been Ready, in RFC 3339.
MATCH_DEADLINE_ANNOTATION: Final = "muster/match-deadline"
IDLE_SINCE_ANNOTATION: Final = "muster/idle-since"
# The id of the request that started the match. It counts only while that request's label is there too.
REQUEST_ID_ANNOTATION: Final = "muster/request-id"
# "REASON AUTHOR LAST_ALLOCATED", from the write that ended a match in its game's place.
ENDED_ANNOTATION: Final = "muster/ended"
# On the sidecars' service account: the settings from which the controller builds a sidecar, as JSON.
SIDECAR_SETTINGS_ANNOTATION: Final = "muster/sidecar-settings"
PULL_SECRETS_ANNOTATION: Final = "muster/pull-secrets"

GAMESERVER_FINALIZER: Final = "agones.dev/controller"
LEGACY_FINALIZER: Final = "agones.dev"
# Holds a deleted Fleet or set until its matches have ended.
DRAIN_FINALIZER: Final = "muster/drain"

PACKED: Final = "Packed"
DISTRIBUTED: Final = "Distributed"

CONTROLLER_LEASE: Final = "muster-controller"
ALLOCATOR_LEASE: Final = "muster-allocator"
# On the controller's Lease: the Muster version of the leader.
VERSION_ANNOTATION: Final = "muster/version"

SIDECAR_CONTAINER: Final = "agones-gameserver-sidecar"
SDK_SERVICE_ACCOUNT: Final = "agones-sdk"
SYSTEM_NAMESPACE: Final = "muster-system"

# The reasons of the Events that the doctor reads.
WRITE_REFUSED_EVENT = "WriteRefused"
ALLOCATION_REFUSED_EVENT = "AllocationRefused"
