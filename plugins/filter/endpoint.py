# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: endpoint
short_description: A game server's C(host:port), by port name
version_added: 0.2.0
description:
  - Gives the address at which players reach a server. An IPv6 address stands in brackets, as in a URL.
  - Fails if the server has no address yet, or no port of that name. The message lists its ports.
author: The Muster authors (!UNKNOWN)
positional: port
options:
  _input:
    description:
      - One server. It may be a GameServer, the C(hostvars) of a host from the
        P(muster.agones.gameservers#inventory) inventory, or the result of M(muster.agones.allocation) or
        M(muster.agones.gameserver), which stands for its first server.
      - Or several. They may be a list of servers, or the result of M(muster.agones.gameserver_info) or
        M(muster.agones.gameserver_patch).
    type: raw
    required: true
  port:
    description: The port's name, as in the server's C(status.ports). By default, the first port is taken.
    type: str
"""

EXAMPLES = r"""
- name: Start a match
  muster.agones.allocation:
    fleet: arena
  register: match

- name: Tell the players where to go
  ansible.builtin.debug:
    msg: "Connect to {{ match | muster.agones.endpoint('default') }}"

- name: List where the fleet's servers listen
  ansible.builtin.debug:
    msg: "{{ query('muster.agones.gameservers', fleet='arena', states=['Ready']) | muster.agones.endpoint }}"
"""

RETURN = r"""
_value:
  description: A text such as V(192.0.2.7:7003) or V([2001:db8::7]:7003) for one server, and a list of them for several.
  type: raw
"""

from collections.abc import Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.kube.printable import printable
from ..module_utils._rules.servers.endpoints import endpoints


def endpoint(server: object, port: object = None) -> str | list[str]:
    try:
        return endpoints(server, port)
    except InvalidError as error:
        raise AnsibleFilterError(printable(str(error))) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"endpoint": endpoint}
