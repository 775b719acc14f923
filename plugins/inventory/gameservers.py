# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: gameservers
short_description: Game servers as hosts
version_added: 0.1.0
description:
  - Makes each GameServer a host named C(NAME.NAMESPACE). The plugin reads the servers in pages of 500.
  - Every host is in the groups C(gameservers), C(state_STATE) and C(namespace_NAMESPACE), and also in C(fleet_FLEET)
    and C(node_NODE) if the server has a fleet and a node. In a group's name, C(-) and C(.) become C(_).
  - Host variables are C(gameserver_name), C(gameserver_namespace), C(gameserver_state), C(gameserver_fleet),
    C(gameserver_node_name), C(gameserver_address), C(gameserver_port), C(gameserver_ports), C(gameserver_labels),
    C(gameserver_annotations), C(gameserver_counters) and C(gameserver_lists).
  - A game server has no SSH, so its tasks run on the controller, unless O(compose) sets C(ansible_connection).
  - O(kubeconfig) may be vaulted. A relative path starts where the command is run, or else beside this file.
  - The file's name must end in C(gameservers.yml) or C(gameservers.yaml).
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - ansible.builtin.constructed
  - muster.agones.common.selector
  - muster.agones.connection
options:
  plugin:
    description: Tells Ansible that this plugin reads the file.
    type: str
    required: true
    choices: [muster.agones.gameservers]
  namespaces:
    description: List only the servers in these namespaces. By default, all namespaces are read.
    type: list
    elements: str
  fleet:
    description: Only servers of this fleet.
    type: str
  states:
    description: Only servers in one of these states, such as V(Ready) or V(Allocated).
    type: list
    elements: str
"""

EXAMPLES = r"""
# matches.gameservers.yml
plugin: muster.agones.gameservers
namespaces: [default]
states: [Allocated]
compose:
  endpoint: gameserver_address ~ ':' ~ gameserver_port
keyed_groups:
  - key: gameserver_labels.map | default('none')
    prefix: map
"""

import difflib
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from ansible.errors import AnsibleParserError
from ansible.inventory.data import InventoryData
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable

from ..module_utils._kube.client import Client
from ..module_utils._kube.missing import warn_of_missing_selection
from ..module_utils._rules.errors import InvalidError, MusterError
from ..module_utils._rules.fields import as_choice
from ..module_utils._rules.kube.objects import annotations_of, dig, labels_of
from ..module_utils._rules.kube.printable import printable_lines
from ..module_utils._rules.kube.resources import GAMESERVERS
from ..module_utils._rules.kube.selectors import LabelSelector
from ..module_utils._rules.kube.shapes import GameServer
from ..module_utils._rules.kube.syntax import check_namespace
from ..module_utils._rules.servers import states
from ..module_utils._rules.servers.summaries import server_summary
from ..module_utils._tasks.connection_options import CONNECTION_OPTIONS
from ..module_utils._tasks.selection import SELECTOR_OPTION, label_selector
from ..plugin_utils._controller_files import kubeconfig_for_plugin

_SHARED_OPTIONS = CONNECTION_OPTIONS | SELECTOR_OPTION | {"fleet": {"type": "str"}}


class InventoryModule(BaseInventoryPlugin, Constructable):
    NAME = "muster.agones.gameservers"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith(("gameservers.yml", "gameservers.yaml"))

    def parse(self, inventory: InventoryData, loader: DataLoader, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        config = self._read_config_data(path)
        inventory.add_group("gameservers")
        try:
            # Nothing is added until all is read, so that a failure never leaves half an inventory.
            options = self._shared_options(config)
            options["kubeconfig"] = kubeconfig_for_plugin(options["kubeconfig"], loader, [str(Path(path).parent)])
            hosts = [_variables(server) for server in self._servers(options)]
        except (InvalidError, MusterError) as error:
            raise AnsibleParserError(printable_lines(str(error))) from None
        for variables in hosts:
            self._add_host(inventory, variables)

    def _shared_options(self, config: Mapping[str, object]) -> dict[str, object]:
        """Reads the options that modules have too, with the same aliases and environment variables."""
        aliases = [alias for option in _SHARED_OPTIONS.values() for alias in option.get("aliases", ())]
        known = [*self.option_definitions, *aliases]
        for name in config.keys() - set(known):
            nearest = difflib.get_close_matches(str(name), known, n=1)
            raise InvalidError(name, f"unknown option; did you mean {nearest[0]}?" if nearest else "unknown option")
        shared = {name: value for name, value in config.items() if name in _SHARED_OPTIONS or name in aliases}
        result = ArgumentSpecValidator(_SHARED_OPTIONS).validate(shared)
        if result.error_messages:
            raise InvalidError("", "; ".join(result.error_messages))
        options: dict[str, object] = result.validated_parameters
        return options

    def _servers(self, options: dict[str, object]) -> Iterator[GameServer]:
        for name in ("namespaces", "states"):
            if self.get_option(name) == []:
                raise InvalidError(name, "is empty; give a value, or leave the option out")
        wanted = {as_choice(state, "states", states.ALL) for state in self.get_option("states") or ()}
        namespaces: list[str | None] = [
            check_namespace(each, "namespaces") for each in self.get_option("namespaces") or ()
        ]
        client, selector = Client(options), label_selector(options)
        found: set[str | None] = set()
        for namespace in namespaces or [None]:
            for page in client.pages(GAMESERVERS, namespace, labels=str(selector)):
                found.update([namespace] if page else [])
                yield from (server for server in page if not wanted or states.state_of(server) in wanted)
        # A fleet that was found in one namespace need not be in each.
        for namespace in (each for each in namespaces or [None] if each not in found):
            warn_of_missing_selection(self._warn, client, namespace, LabelSelector() if found else selector)

    def _warn(self, warning: str) -> None:
        self.display.warning(printable_lines(warning))

    def _add_host(self, inventory: InventoryData, variables: dict[str, object]) -> None:
        host = f"{variables['gameserver_name']}.{variables['gameserver_namespace']}"
        inventory.add_host(host, "gameservers")
        for name, value in (
            variables | {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
        ).items():
            inventory.set_variable(host, name, value)
        for prefix, name in (("fleet", "fleet"), ("state", "state"), ("node", "node_name"), ("namespace", "namespace")):
            if value := variables[f"gameserver_{name}"]:
                inventory.add_host(host, inventory.add_group(re.sub(r"\W", "_", f"{prefix}_{value}")))
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, host, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)


def _variables(server: GameServer) -> dict[str, object]:
    ports = dig(server, "status", "ports") or []
    facts = server_summary(server) | {
        "port": ports[0].get("port") if ports else None,
        "ports": ports,
        "labels": labels_of(server),
        "annotations": annotations_of(server),
        "counters": dig(server, "status", "counters") or {},
        "lists": dig(server, "status", "lists") or {},
    }
    return {f"gameserver_{name}": value for name, value in facts.items()}
