"""What every Kubernetes object has, and the small built-in kinds."""

from typing import Any, TypeAlias, TypedDict

Json: TypeAlias = dict[str, Any]
"""JSON of no known shape, such as a merge patch or a manifest that has not been checked yet."""


class OwnerReference(TypedDict, total=False):
    apiVersion: str
    kind: str
    name: str
    uid: str
    controller: bool
    blockOwnerDeletion: bool


class Metadata(TypedDict, total=False):
    name: str
    generateName: str
    namespace: str
    uid: str
    resourceVersion: str
    generation: int
    creationTimestamp: str
    deletionTimestamp: str
    deletionGracePeriodSeconds: int
    labels: dict[str, str]
    annotations: dict[str, str]
    finalizers: list[str]
    ownerReferences: list[OwnerReference]
    managedFields: list[Json]
    musterUnreadable: str
    """Why our copy is not the whole object. It is set when a reply is read, and never stored."""


class Object(TypedDict, total=False):
    apiVersion: str
    kind: str
    metadata: Metadata


class Unstructured(Object, total=False):
    """An object of a kind that has no shape here."""

    spec: Json
    status: Json
    data: dict[str, str]


class StoredCondition(TypedDict, total=False):
    type: str
    status: str
    reason: str
    message: str
    observedGeneration: int
    lastTransitionTime: str


class Secret(Object, total=False):
    type: str
    data: dict[str, str]


class LeaseSpec(TypedDict, total=False):
    holderIdentity: str
    leaseDurationSeconds: int
    leaseTransitions: int
    acquireTime: str
    renewTime: str


class Lease(Object, total=False):
    spec: LeaseSpec


class Event(Object, total=False):
    involvedObject: dict[str, str]
    type: str
    reason: str
    message: str
    source: dict[str, str]
    firstTimestamp: str
    lastTimestamp: str
    count: int
