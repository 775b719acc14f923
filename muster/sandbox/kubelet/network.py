"""A network with no way out: a bridge in the sandbox's namespace, and a namespace behind it for each node.

The namespaces have no names, so the kernel removes them, with their routes and rules, after their last process.
"""

import os
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

from muster.sandbox.errors import SandboxError
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.kubelet.host import run, unshare

_BRIDGE = "muster0"
_CLONE_NEWNET = 0x40000000
_SYSCTLS = Path("/proc/sys/net")


@dataclass(frozen=True)
class Ranges:
    """The cluster's addresses in one IP family."""

    nodes: IPv4Network | IPv6Network
    pods: IPv4Network | IPv6Network
    services: IPv4Network | IPv6Network
    everything: str
    forwarding_sysctl: str
    filter_sysctl: str

    @property
    def gateway(self) -> str:
        return str(self.nodes[1])

    def node_address(self, number: int) -> str:
        return str(self.nodes[number + 1])

    def pod_subnet(self, number: int) -> str:
        return str(list(self.pods.subnets(8))[number])


_IPV4 = Ranges(
    IPv4Network("10.77.0.0/24"),
    IPv4Network("10.78.0.0/16"),
    IPv4Network("10.79.0.0/24"),
    "0.0.0.0/0",
    "ipv4/ip_forward",
    "bridge/bridge-nf-call-iptables",
)
_IPV6 = Ranges(
    IPv6Network("fd00:77::/64"),
    IPv6Network("fd00:78::/56"),
    IPv6Network("fd00:79::/112"),
    "::/0",
    "ipv6/conf/all/forwarding",
    "bridge/bridge-nf-call-ip6tables",
)


def ranges_of(family: IpFamily) -> list[Ranges]:
    return family.pick(_IPV4, _IPV6)


def node_address(number: int, family: IpFamily = IpFamily.IPV4) -> str:
    return ranges_of(family)[0].node_address(number)


def isolate(node_count: int, family: IpFamily) -> None:
    """Move this process, and all that it starts from now on, into the sandbox's network."""
    _leave_network(family)
    _ip(f"link add {_BRIDGE} up type bridge")
    # A bridge would otherwise take a new hardware address when a node joins, and cut off those before it.
    _ip(f"link set {_BRIDGE} address 02:00:00:00:00:01")
    for ranges in ranges_of(family):
        _add_address(ranges.gateway, ranges, _BRIDGE)
        # The API server and the user's command are on no node, so they reach Services through the first kube-proxy.
        _ip(f"route add {ranges.services} via {ranges.node_address(1)}")
        for number in range(1, node_count + 1):
            _ip(f"route add {ranges.pod_subnet(number)} via {ranges.node_address(number)}")


def join(number: int, node_count: int, family: IpFamily) -> None:
    """Move this process from its parent's network, the sandbox's, into that of a new node."""
    _leave_network(family)
    cable = f"link add node-{number} master {_BRIDGE} up type veth peer name eth0 netns {os.getpid()}"
    run("nsenter", f"--target={os.getppid()}", "--net", "ip", *cable.split())
    _ip("link set eth0 up")
    for ranges in ranges_of(family):
        _add_address(ranges.node_address(number), ranges, "eth0")
        _ip(f"route add {ranges.services} dev eth0")
        for other in {*range(1, node_count + 1)} - {number}:
            _ip(f"route add {ranges.pod_subnet(other)} via {ranges.node_address(other)}")
        if not (_SYSCTLS / ranges.filter_sysctl).exists():
            raise SandboxError("--nodes kubelet: Services need the kernel's bridge filter: modprobe br_netfilter")
        for name in (ranges.filter_sysctl, ranges.forwarding_sysctl):
            (_SYSCTLS / name).write_text("1")


def _leave_network(family: IpFamily) -> None:
    unshare(_CLONE_NEWNET)
    if family != IpFamily.IPV4:
        # A new address could not be used while the kernel looked for a duplicate, and there is none here.
        (_SYSCTLS / "ipv6/conf/default/accept_dad").write_text("0")
    _ip("link set lo up")


def _add_address(address: str, ranges: Ranges, device: str) -> None:
    # A bridge without a node has no carrier, and only `nodad` makes an IPv6 address usable there.
    _ip(f"address add {address}/{ranges.nodes.prefixlen} dev {device} {'nodad' if ranges is _IPV6 else ''}")


def _ip(arguments: str) -> None:
    run("ip", *arguments.split())
