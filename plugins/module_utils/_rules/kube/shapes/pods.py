"""Pods, and the nodes that they run on."""

from typing import TypedDict

from .common import Json, Metadata, Object, StoredCondition


class ContainerPort(TypedDict, total=False):
    name: str
    containerPort: int
    hostPort: int
    protocol: str


class Variable(TypedDict, total=False):
    name: str
    value: str
    valueFrom: Json


class Probe(TypedDict, total=False):
    httpGet: Json
    tcpSocket: Json
    exec: Json
    initialDelaySeconds: int
    periodSeconds: int
    timeoutSeconds: int
    failureThreshold: int
    successThreshold: int
    terminationGracePeriodSeconds: int


class Container(TypedDict, total=False):
    name: str
    image: str
    imagePullPolicy: str
    command: list[str]
    args: list[str]
    workingDir: str
    env: list[Variable]
    envFrom: list[Json]
    ports: list[ContainerPort]
    resources: Json
    restartPolicy: str
    securityContext: Json
    volumeMounts: list[Json]
    livenessProbe: Probe
    readinessProbe: Probe
    startupProbe: Probe


class Toleration(TypedDict, total=False):
    key: str
    operator: str
    value: str
    effect: str
    tolerationSeconds: int


class PodSpec(TypedDict, total=False):
    containers: list[Container]
    initContainers: list[Container]
    resources: Json
    volumes: list[Json]
    hostname: str
    hostNetwork: bool
    nodeName: str
    nodeSelector: dict[str, str]
    affinity: Json
    tolerations: list[Toleration]
    restartPolicy: str
    serviceAccount: str
    serviceAccountName: str
    automountServiceAccountToken: bool
    terminationGracePeriodSeconds: int
    activeDeadlineSeconds: int


class PodTemplate(TypedDict, total=False):
    metadata: Metadata
    spec: PodSpec


class ContainerStatus(TypedDict, total=False):
    name: str
    image: str
    imageID: str
    ready: bool
    started: bool
    restartCount: int
    state: Json
    lastState: Json


class PodStatus(TypedDict, total=False):
    phase: str
    reason: str
    message: str
    startTime: str
    hostIP: str
    podIP: str
    podIPs: list[dict[str, str]]
    conditions: list[StoredCondition]
    containerStatuses: list[ContainerStatus]
    initContainerStatuses: list[ContainerStatus]


class Pod(Object, total=False):
    spec: PodSpec
    status: PodStatus


class Address(TypedDict, total=False):
    type: str
    address: str


class Taint(TypedDict, total=False):
    key: str
    value: str
    effect: str


class NodeSpec(TypedDict, total=False):
    unschedulable: bool
    taints: list[Taint]


class NodeStatus(TypedDict, total=False):
    addresses: list[Address]
    conditions: list[StoredCondition]
    capacity: dict[str, str]
    allocatable: dict[str, str]


class Node(Object, total=False):
    spec: NodeSpec
    status: NodeStatus
