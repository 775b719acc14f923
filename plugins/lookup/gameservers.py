# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: gameservers
short_description: Read game servers in a template
version_added: 0.2.0
description:
  - Returns the GameServers that meet every filter, as M(muster.agones.gameserver_info) does.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.lookup
  - muster.agones.common.namespaces
  - muster.agones.common.selector
  - muster.agones.connection
options:
  fleet:
    description: Only servers of this fleet.
    type: str
  states:
    description: Only servers in one of these states, such as V(Ready) or V(Allocated).
    type: list
    elements: str
  node:
    description: Only servers on this node.
    type: str
seealso:
  - module: muster.agones.gameserver_info
  - plugin: muster.agones.endpoint
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Count a fleet's matches
  ansible.builtin.debug:
    msg: "{{ query('muster.agones.gameservers', fleet='arena', states=['Allocated']) | length }}"

- name: Show where each Ready server listens
  ansible.builtin.debug:
    msg: "{{ item | muster.agones.endpoint }}"
  loop: "{{ query('muster.agones.gameservers', states=['Ready']) }}"
  loop_control:
    label: "{{ item.metadata.name }}"
"""

RETURN = r"""
_list:
  description: The GameServers, as the API server stores them but without C(managedFields).
  type: list
  elements: dict
"""

from ..module_utils._rules.kube.resources import GAMESERVERS
from ..modules.gameserver_info import TASK
from ..plugin_utils._lookup import InfoLookup


class LookupModule(InfoLookup):
    task = TASK
    resource = GAMESERVERS
