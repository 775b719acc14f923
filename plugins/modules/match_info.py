#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: match_info
short_description: Find a match, or why it ended
version_added: 0.1.0
description:
  - Returns the running matches that meet every filter, and the recent ones whose end the game did not choose. The
    latest comes first.
  - An end is read from an Event, so it is known after the server is gone, for as long as the cluster keeps Events. That
    is an hour by default. An end that the game chose is only in the controller's log.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.namespaces
  - muster.agones.common.read_only
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
notes:
  - Needs the rights to list GameServers and Events.
  - Agones' control plane reports no ends, so there the module knows only those that M(muster.agones.match_limits) made.
options:
  name:
    description: Only matches on the server with this name.
    type: str
    aliases: [server]
  request_id:
    description: Only the match that the allocation with this request id started or joined.
    type: str
  fleet:
    description: Only matches of this fleet.
    type: str
seealso:
  - module: muster.agones.match_limits
  - module: muster.agones.gameserver_info
"""

EXAMPLES = r"""
- name: Find what became of a ticket's match
  muster.agones.match_info:
    request_id: ticket-4711
  register: found

- name: List a fleet's matches and their recent abnormal ends
  muster.agones.match_info:
    fleet: arena
  register: arena
"""

RETURN = r"""
matches:
  description: The matches. A value that is unknown or does not apply is null.
  returned: success
  type: list
  elements: dict
  contains:
    server: {description: The server's name., type: str}
    namespace: {description: Its namespace., type: str}
    fleet: {description: Its fleet., type: str}
    request_id: {description: The id of the request that started the match., type: str}
    build: {description: The server's GameServerSet., type: str}
    image: {description: The game's image., type: str}
    node: {description: The server's node., type: str}
    state: {description: V(running) or V(ended)., type: str}
    started: {description: "When it started, in RFC 3339.", type: str}
    seconds: {description: How long it has lasted., type: float}
    claimed: {description: "Whether it was claimed, if it has a limit that asks for a claim.", type: bool}
    deadline: {description: When a limit will end it unless something changes., type: str}
    ended: {description: When its end was seen., type: str}
    reason: {description: "Why it ended, such as V(unclaimed), V(crashed) or V(node_lost).", type: str}
    author:
      description: Who ended it. It is V(deadline), V(drain), V(playbook), V(operator), V(crash), V(node) or V(unknown).
      type: str
    exit_code: {description: "The game's exit code, if it had exited.", type: int}
    message: {description: The same in words., type: str}
"""

from ..module_utils._tasks.matches.accounts import list_matches
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "namespace": {"type": "str"},
    "all_namespaces": {"type": "bool", "default": False},
    "name": {"type": "str", "aliases": ["server"]},
    "request_id": {"type": "str"},
    "fleet": {"type": "str"},
}

TASK = Task(list_matches, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
