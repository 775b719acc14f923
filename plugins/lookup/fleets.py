# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: fleets
short_description: Read fleets in a template
version_added: 0.2.0
description:
  - Returns Fleets with their status, as M(muster.agones.fleet_info) does.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.lookup
  - muster.agones.common.namespaces
  - muster.agones.common.selector
  - muster.agones.connection
seealso:
  - module: muster.agones.fleet_info
  - plugin: muster.agones.gameservers
    plugin_type: lookup
"""

EXAMPLES = r"""
- name: Show how many servers of a fleet are Ready
  ansible.builtin.debug:
    msg: "{{ lookup('muster.agones.fleets', 'arena').status.readyReplicas }}"

- name: Name every fleet of the cluster
  ansible.builtin.debug:
    msg: "{{ query('muster.agones.fleets', all_namespaces=true) | map(attribute='metadata.name') }}"
"""

RETURN = r"""
_list:
  description: The Fleets, as the API server stores them but without C(managedFields).
  type: list
  elements: dict
"""

from ..module_utils._rules.kube.resources import FLEETS
from ..modules.fleet_info import TASK
from ..plugin_utils._lookup import InfoLookup


class LookupModule(InfoLookup):
    task = TASK
    resource = FLEETS
