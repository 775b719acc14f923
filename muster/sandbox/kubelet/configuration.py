"""How a node's programs are configured."""

import json
import resource
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.kubelet.host import CNI_FOLDER
from muster.sandbox.kubelet.network import ranges_of

PAUSE_IMAGE = "example.com/pause:1"
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"

_CONTAINERD = """\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
# Lowering an OOM score needs CAP_SYS_RESOURCE, which root in a container lacks.
restrict_oom_score_adj = true
# containerd would otherwise load a profile into the host's kernel.
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{plugins}"
conf_dir = {networks}
"""


@dataclass(frozen=True)
class Node:
    number: int
    folder: Path
    credentials: Path
    binaries: Path
    family: IpFamily

    @property
    def name(self) -> str:
        return f"node-{self.number}"

    def write_configuration(self) -> None:
        networks = self.folder / "networks"
        networks.mkdir(exist_ok=True)
        (networks / "pods.conflist").write_text(json.dumps(self._pod_network()))
        (self.folder / "kubelet.json").write_text(json.dumps(self._kubelet()))
        containerd = _CONTAINERD.format(pause=PAUSE_IMAGE, plugins=CNI_FOLDER, networks=json.dumps(str(networks)))
        (self.folder / "containerd.toml").write_text(containerd)

    def commands(self) -> dict[str, list[str]]:
        identity = [f"--kubeconfig={self.credentials / 'nodes.kubeconfig'}", f"--hostname-override={self.name}"]
        ranges = ranges_of(self.family)
        return {
            "containerd": ["containerd", f"--config={self.folder / 'containerd.toml'}"],
            "kubelet": [
                str(self.binaries / "kubelet"),
                *identity,
                f"--config={self.folder / 'kubelet.json'}",
                f"--node-ip={','.join(each.node_address(self.number) for each in ranges)}",
            ],
            "kube-proxy": [
                str(self.binaries / "kube-proxy"),
                *identity,
                "--proxy-mode=iptables",
                f"--cluster-cidr={','.join(str(each.pods) for each in ranges)}",
                # With 0, kube-proxy leaves these settings of the host alone.
                "--oom-score-adj=0",
                "--conntrack-max-per-core=0",
                "--conntrack-tcp-timeout-established=0",
                "--conntrack-tcp-timeout-close-wait=0",
            ],
        }

    def _pod_network(self) -> Json:
        addresses = {
            "type": "host-local",
            "ranges": [[{"subnet": each.pod_subnet(self.number)}] for each in ranges_of(self.family)],
            "routes": [{"dst": each.everything} for each in ranges_of(self.family)],
        }
        bridge = {"type": "bridge", "bridge": "pods0", "isGateway": True, "hairpinMode": True, "ipam": addresses}
        host_ports = {"type": "portmap", "capabilities": {"portMappings": True}}
        return {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge, host_ports]}

    def _kubelet(self) -> Json:
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
            # Only the API server holds a client certificate of this authority.
            "authentication": {
                "x509": {"clientCAFile": str(self.credentials / "ca.crt")},
                "webhook": {"enabled": False},
            },
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupDriver": "cgroupfs",
            "failCgroupV1": False,
            "failSwapOn": False,
            "protectKernelDefaults": True,
            "oomScoreAdj": 0,
            "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
            "resolvConf": "",
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
            "evictionHard": {"memory.available": "50Mi", "nodefs.available": "50Mi", "imagefs.available": "50Mi"},
            # There is no registry, so an image that the kubelet removed could never be pulled again.
            "imageGCHighThresholdPercent": 100,
        }
