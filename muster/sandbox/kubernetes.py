"""How etcd and the Kubernetes programs are configured."""

import http.client
import json
import os
import secrets
import ssl
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._host.processes import Program, write_private
from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.kubeconfig import token_kubeconfig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Node
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.ports import loopback
from muster.sandbox.state import Folder

CONTROLLERS = (
    "clusterrole-aggregation",
    "disruption",
    "garbagecollector",
    "namespace",
    "podgc",
    "resourcequota",
    "serviceaccount",
    "serviceaccount-token",
)

# These are Unix sockets in the private working folder, so no other user reaches etcd. etcd wants HOST:PORT as a name.
_ETCD_CLIENTS = "unix://localhost:2379"
_ETCD_PEERS = "unix://localhost:2380"
_CLIENT_QPS = 2000
_FRONT_PROXY = "front-proxy-client"
_MEMORY_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
# Collecting garbage less often saves CPU on every write; the limit bounds what that costs in memory.
_GO_RUNTIME = {"GOGC": "400", "GOMEMLIMIT": str(max(_MEMORY_BYTES // 4, 1536 * 2**20))}
_USERS = {
    "admin": "sandbox-admin",
    "scheduler": "system:kube-scheduler",
    "controller-manager": "system:kube-controller-manager",
    "nodes": "sandbox-nodes",
}


@dataclass(frozen=True)
class Wiring:
    """The API server's addresses, and whether real kubelets connect to it."""

    address: str
    services: list[str]
    other_names: tuple[str, ...]
    has_kubelets: bool


def loopback_wiring(family: IpFamily) -> Wiring:
    services = family.pick("127.1.0.0/24", "2001:db8:1::/112")
    return Wiring(loopback(family), services, other_names=("localhost",), has_kubelets=False)


class Kubernetes:
    def __init__(self, folder: Folder, binaries: Path, port: int, wiring: Wiring) -> None:
        self.server = f"https://{host_and_port(wiring.address, port)}"
        self._wiring = wiring
        self.etcd_socket = folder.cluster.folder / _ETCD_CLIENTS.removeprefix("unix://")
        self._folder = folder
        self._secrets = folder.credentials
        self._binaries = binaries
        self._port = port
        # Clients use tokens, because the API server verifies a client certificate anew for every request.
        self._tokens = {user: secrets.token_urlsafe(32) for user in _USERS}
        self._authority = x509.authority("muster-sandbox")
        self._tls = ssl.create_default_context(cadata=self._authority.pem.decode())

    def kubeconfig(self, user: str) -> Path:
        return self._folder.kubeconfig if user == "admin" else self._secrets / f"{user}.kubeconfig"

    def write_configuration(self) -> None:
        self._secrets.mkdir(mode=0o700)
        front_proxy = x509.authority("muster-sandbox-front-proxy")
        hosts = self._wiring.address, *self._wiring.other_names
        for stem, identity in {
            "ca": self._authority,
            "apiserver": x509.issue(self._authority, "kube-apiserver", hosts),
            "kubelet-client": x509.issue(self._authority, "kubelet-client"),
            "service-accounts": x509.authority("service-accounts"),
            "front-proxy-ca": front_proxy,
            "front-proxy": x509.issue(front_proxy, _FRONT_PROXY),
        }.items():
            identity.save(self._secrets / stem)
        rows = [f"{token},{_USERS[user]},{user},system:masters\n" for user, token in self._tokens.items()]
        write_private(self._secrets / "tokens.csv", "".join(rows))
        for user, token in self._tokens.items():
            kubeconfig = token_kubeconfig("muster-sandbox", self.server, self._authority.pem, token)
            write_private(self.kubeconfig(user), kubeconfig)
        connection = {"kubeconfig": str(self.kubeconfig("scheduler")), "qps": _CLIENT_QPS, "burst": _CLIENT_QPS}
        scheduler = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": connection,
        }
        write_private(self._secrets / "scheduler.json", json.dumps(scheduler))

    def has(self, path: str) -> bool:
        """Whether the API server answers a GET of `path` with success."""
        return self._call(path) is not None

    def version(self) -> str | None:
        content = self._call("/version")
        return json.loads(content)["gitVersion"].removeprefix("v") if content else None

    def node(self, name: str) -> Node | None:
        content = self._call(NODES.path(name=name))
        return json.loads(content) if content else None

    def label_node(self, name: str, labels: dict[str, str]) -> bool:
        patch = json.dumps({"metadata": {"labels": labels}})
        return self._call(NODES.path(name=name), "PATCH", patch) is not None

    def _call(self, path: str, method: str = "GET", body: str | None = None) -> bytes | None:
        headers = {"Authorization": f"Bearer {self._tokens['admin']}", "Content-Type": "application/merge-patch+json"}
        connection = http.client.HTTPSConnection(self._wiring.address, self._port, context=self._tls, timeout=5)
        with closing(connection):
            try:
                connection.request(method, path, body, headers)
                reply = connection.getresponse()
                content = reply.read()
            except (OSError, http.client.HTTPException):
                return None
            return content if reply.status == 200 else None

    def etcd(self) -> Program:
        program = self._program(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={_ETCD_CLIENTS}",
            f"--advertise-client-urls={_ETCD_CLIENTS}",
            f"--listen-peer-urls={_ETCD_PEERS}",
            # A lone member waits out one election before it serves.
            "--heartbeat-interval=20",
            "--election-timeout=100",
            # Writes still survive a killed etcd, though not a power cut.
            "--unsafe-no-fsync",
            "--snapshot-count=10000",
            "--logger=zap",
            "--log-level=warn",
        )
        return replace(program, leftovers=[url.removeprefix("unix://") for url in (_ETCD_CLIENTS, _ETCD_PEERS)])

    def api_server(self) -> Program:
        return self._program(
            "kube-apiserver",
            f"--etcd-servers={_ETCD_CLIENTS}",
            f"--bind-address={self._wiring.address}",
            f"--advertise-address={self._wiring.address}",
            f"--secure-port={self._port}",
            f"--service-cluster-ip-range={','.join(self._wiring.services)}",
            f"--tls-cert-file={self._secrets / 'apiserver.crt'}",
            f"--tls-private-key-file={self._secrets / 'apiserver.key'}",
            f"--client-ca-file={self._secrets / 'ca.crt'}",
            f"--token-auth-file={self._secrets / 'tokens.csv'}",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._secrets / 'service-accounts.key'}",
            f"--service-account-signing-key-file={self._secrets / 'service-accounts.key'}",
            f"--requestheader-client-ca-file={self._secrets / 'front-proxy-ca.crt'}",
            f"--requestheader-allowed-names={_FRONT_PROXY}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            f"--proxy-client-cert-file={self._secrets / 'front-proxy.crt'}",
            f"--proxy-client-key-file={self._secrets / 'front-proxy.key'}",
            *self._node_flags(),
            # Streamed lists need progress reports that etcd 3.4 lacks.
            "--feature-gates=WatchList=false",
            "--profiling=false",
        )

    def _node_flags(self) -> list[str]:
        if self._wiring.has_kubelets:
            return [
                f"--kubelet-client-certificate={self._secrets / 'kubelet-client.crt'}",
                f"--kubelet-client-key={self._secrets / 'kubelet-client.key'}",
                "--kubelet-preferred-address-types=InternalIP",
            ]
        # Without kubelets, Pods need no account and nothing would lift a new node's not-ready taint.
        return ["--disable-admission-plugins=ServiceAccount,TaintNodesByCondition", "--endpoint-reconciler-type=none"]

    def scheduler(self) -> Program:
        return self._program("kube-scheduler", f"--config={self._secrets / 'scheduler.json'}", "--secure-port=0")

    def controller_manager(self) -> Program:
        return self._program(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig('controller-manager')}",
            f"--controllers={'*' if self._wiring.has_kubelets else ','.join(CONTROLLERS)}",
            f"--service-account-private-key-file={self._secrets / 'service-accounts.key'}",
            f"--root-ca-file={self._secrets / 'ca.crt'}",
            f"--kube-api-qps={_CLIENT_QPS}",
            f"--kube-api-burst={_CLIENT_QPS}",
            # By default it would create this folder under /usr.
            "--flex-volume-plugin-dir=volume-plugins",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def _program(self, name: str, *flags: str) -> Program:
        return Program([str(self._binaries / name), *flags], _GO_RUNTIME)
