"""Starts Agones' own programs in a sandbox that has no control plane. It builds and downloads nothing."""

import asyncio
import base64
import shutil
import socket
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import aiohttp
import yaml
from yarl import URL

from ansible_collections.muster.agones.plugins.module_utils._host.processes import Program, write_private
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.kubeconfig import token_kubeconfig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, NAMESPACES, Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Unstructured
from benchmarks.harness.model import BenchmarkError
from benchmarks.harness.requests import allocate, from_fleet
from benchmarks.harness.usage import sandbox
from muster.kube import ApiError, Client, load_config
from muster.sandbox.process.launch import SIDECAR_VARIABLE

AGONES_FILES = ("controller", "extensions", "allocator", "install.yaml")

# Agones listens on every interface, and reads credentials from fixed places under /run and /certs.
_ISOLATE = "ip link set lo up && mkdir -p /certs && mount -t tmpfs tmpfs /certs && mount -t tmpfs tmpfs /run"
ISOLATED = ("unshare", "--net", "--mount", "sh", "-c", f'{_ISOLATE} && exec "$@"', "isolated")

_TUNING = {"ALLOCATION_BATCH_WAIT_TIME": "1ms", "API_SERVER_QPS": "10000", "API_SERVER_QPS_BURST": "12500"}
_KINDS = (
    "CustomResourceDefinition",
    "PodDisruptionBudget",
    "ServiceAccount",
    "ClusterRole",
    "ClusterRoleBinding",
    "RoleBinding",
)
_NAMESPACE = "agones-system"
_ACCOUNT = Path("/run/secrets/kubernetes.io/serviceaccount")
_WEBHOOKS = "https://127.0.0.1:8081"
_ALLOCATOR = "http://127.0.0.1:8443"
_START_SECONDS = 90


async def start_agones(client: Client, http: aiohttp.ClientSession, programs: Path, *, tuned: bool) -> str:
    """Start one replica of each program, set up as in `install.yaml`, and return the allocator's URL."""
    _require_isolation()
    documents = [each for each in yaml.safe_load_all((programs / "install.yaml").read_text()) if each]
    folder = sandbox()
    authority = (folder.credentials / "ca.crt").read_bytes()
    await _register(client, documents, authority)
    # Without a restart, the garbage collector would begin to watch the new resources in the middle of a measurement.
    folder.cluster.stop("kube-controller-manager")
    folder.cluster.start("kube-controller-manager")

    common = {"CLOUD_PRODUCT": "generic", "LOG_DIR": "", "POD_NAMESPACE": _NAMESPACE, "POD_NAME": "benchmark"}
    common |= _TUNING if tuned else {}
    pair = {
        variable: shutil.copy(folder.credentials / f"apiserver.{suffix}", f"/certs/server.{suffix}")
        for variable, suffix in (("CERT_FILE", "crt"), ("KEY_FILE", "key"))
    }
    controller = _by_kubeconfig(await _token(client, "agones-controller"), authority)
    allocator = _as_a_pod(await _token(client, "agones-allocator"), authority)
    plain_ports = {"HTTP_PORT": "8443", "GRPC_PORT": "8444", "DISABLE_TLS": "true", "DISABLE_MTLS": "true"}
    for name, own in {
        "controller": controller | {"LEADER_ELECTION": "false"},
        "extensions": controller | pair | {"HTTP_PORT": "8082"},
        "allocator": allocator | plain_ports,
    }.items():
        folder.services.start(f"{name}-1", Program([str(programs / name)], _settings(documents, name) | common | own))
    await _until_serving(http)
    return _ALLOCATOR


def run_agones_sidecars(programs: Path) -> None:
    """Have the sandbox's process nodes start Agones' sidecar in place of Muster's."""
    _require_isolation()
    if not (sidecar := programs / "sdk-server").is_file():
        raise BenchmarkError(f"{programs} lacks {sidecar.name}")
    cluster = sandbox().cluster
    nodes = cluster.program("nodes")
    assert nodes is not None
    cluster.stop("nodes")
    own = {SIDECAR_VARIABLE: str(sidecar), "CLOUD_PRODUCT": "generic"}
    cluster.start("nodes", replace(nodes, environment=nodes.environment | own))


def _require_isolation() -> None:
    routes = subprocess.run(["ip", "route", "show", "default"], capture_output=True, text=True, check=True)
    if routes.stdout or _ACCOUNT.exists():
        raise BenchmarkError("Agones' programs are started only in namespaces of their own, with no route out")


async def _register(client: Client, documents: list[Json], authority: bytes) -> None:
    namespace: Unstructured = {"metadata": {"name": _NAMESPACE}}
    await client.create(NAMESPACES, namespace)
    for document in documents:
        for webhook in document.get("webhooks", ()):
            url = _WEBHOOKS + webhook["clientConfig"]["service"]["path"]
            webhook["clientConfig"] = {"url": url, "caBundle": base64.b64encode(authority).decode()}
        if "webhooks" in document or document["kind"] in _KINDS:
            resource: Resource[Unstructured] = Resource(
                document["apiVersion"], document["kind"], f"{document['kind'].lower()}s"
            )
            if document["kind"] == "PodDisruptionBudget":
                document["metadata"].setdefault("namespace", _NAMESPACE)
            await client.request("POST", resource.path(document["metadata"].get("namespace")), document)
    async with asyncio.timeout(_START_SECONDS):
        while True:
            with suppress(ApiError):
                await client.list(FLEETS)
                return
            await asyncio.sleep(0.2)


async def _token(client: Client, account: str) -> str:
    path = f"/api/v1/namespaces/{_NAMESPACE}/serviceaccounts/{account}/token"
    token: str = (await client.request("POST", path, {"spec": {"expirationSeconds": 86400}}))["status"]["token"]
    return token


def _by_kubeconfig(token: str, authority: bytes) -> dict[str, str]:
    path = sandbox().credentials / "agones.kubeconfig"
    write_private(path, token_kubeconfig("agones", load_config().server, authority, token))
    return {"KUBECONFIG": str(path)}


def _as_a_pod(token: str, authority: bytes) -> dict[str, str]:
    _ACCOUNT.mkdir(parents=True)
    (_ACCOUNT / "token").write_text(token)
    (_ACCOUNT / "ca.crt").write_bytes(authority)
    server = URL(load_config().server)
    return {"KUBERNETES_SERVICE_HOST": str(server.host), "KUBERNETES_SERVICE_PORT": str(server.port)}


def _settings(documents: list[Json], program: str) -> dict[str, str]:
    for document in documents:
        if document["kind"] == "Deployment" and document["metadata"]["name"] == f"agones-{program}":
            variables = document["spec"]["template"]["spec"]["containers"][0]["env"]
            return {each["name"]: each["value"] for each in variables if "value" in each}
    raise BenchmarkError(f"install.yaml has no Deployment agones-{program}")


async def _until_serving(http: aiohttp.ClientSession) -> None:
    services = sandbox().services
    async with asyncio.timeout(_START_SECONDS):
        while True:
            for name in services.names():
                services.require_running(name)
            try:
                socket.create_connection(("127.0.0.1", URL(_WEBHOOKS).port)).close()
                await allocate(http, _ALLOCATOR, from_fleet("none"))
            except ApiError as error:
                if error.status == 429:
                    return
            except OSError:
                pass
            await asyncio.sleep(0.5)
