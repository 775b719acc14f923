"""A network with no way out: a bridge in the sandbox's namespace, and a namespace behind it for each node.

The namespaces have no names, so the kernel removes them, with their routes and rules, after their last process.
"""

import os
from pathlib import Path

from muster.sandbox.errors import SandboxError
from muster.sandbox.kubelet.host import run, unshare

GATEWAY = "10.77.0.1"
PODS = "10.78.0.0/16"
SERVICES = "10.79.0.0/24"
KUBERNETES_SERVICE = "10.79.0.1"

_BRIDGE = "muster0"
_CLONE_NEWNET = 0x40000000


def node_address(number: int) -> str:
    return f"10.77.0.{number + 1}"


def pod_subnet(number: int) -> str:
    return f"10.78.{number}.0/24"


def isolate(node_count: int) -> None:
    """Move this process, and all that it starts from now on, into the sandbox's network."""
    _leave_network()
    _ip(f"link add {_BRIDGE} up type bridge")
    _ip(f"address add {GATEWAY}/24 dev {_BRIDGE}")
    # A bridge would otherwise take a new hardware address when a node joins, and cut off those before it.
    _ip(f"link set {_BRIDGE} address 02:00:00:00:00:01")
    # The API server and the user's command are on no node, so they reach Services through the first node's kube-proxy.
    _ip(f"route add {SERVICES} via {node_address(1)}")
    for number in range(1, node_count + 1):
        _ip(f"route add {pod_subnet(number)} via {node_address(number)}")


def join(number: int, node_count: int) -> None:
    """Move this process from its parent's network, the sandbox's, into that of a new node."""
    _leave_network()
    cable = f"link add node-{number} master {_BRIDGE} up type veth peer name eth0 netns {os.getpid()}"
    run("nsenter", f"--target={os.getppid()}", "--net", "ip", *cable.split())
    _ip(f"address add {node_address(number)}/24 dev eth0")
    _ip("link set eth0 up")
    _ip(f"route add {SERVICES} dev eth0")
    for other in {*range(1, node_count + 1)} - {number}:
        _ip(f"route add {pod_subnet(other)} via {node_address(other)}")
    bridge_filter = Path("/proc/sys/net/bridge/bridge-nf-call-iptables")
    if not bridge_filter.exists():
        raise SandboxError("--nodes kubelet: Services need the kernel's bridge filter: modprobe br_netfilter")
    bridge_filter.write_text("1")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def _leave_network() -> None:
    unshare(_CLONE_NEWNET)
    _ip("link set lo up")


def _ip(arguments: str) -> None:
    run("ip", *arguments.split())
