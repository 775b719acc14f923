"""Whether a sandbox's cluster speaks IPv4, IPv6 or both."""

from enum import StrEnum
from typing import TypeVar

_Value = TypeVar("_Value")


class IpFamily(StrEnum):
    IPV4 = "ipv4"
    IPV6 = "ipv6"
    DUAL = "dual"

    def pick(self, for_ipv4: _Value, for_ipv6: _Value) -> list[_Value]:
        """The values that apply, with the cluster's primary family first."""
        return {"ipv4": [for_ipv4], "ipv6": [for_ipv6], "dual": [for_ipv4, for_ipv6]}[self.value]
