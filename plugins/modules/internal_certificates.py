#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_certificates
short_description: Private to the control_plane role; keeps its certificates
description:
  - Makes, renews or stores the certificates in their Secrets, and returns none of them.
  - Asks cert-manager for those that it is to keep, and waits for the Secrets of other issuers.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Names each changed Secret and its entries, without their values.
    support: full
options:
  namespace:
    description: The control plane's namespace.
    type: str
    required: true
  api_names:
    description: The names for the aggregated API's certificate. Empty for no certificate.
    type: list
    elements: str
    default: []
  server_names:
    description: The names for the allocator's certificate. Empty for no certificate.
    type: list
    elements: str
    default: []
  cert:
    description: The allocator's certificate chain, in place of a generated one.
    type: str
  key:
    description: Its private key.
    type: str
  ca:
    description: Its issuer.
    type: str
  mutual:
    description: Whether the allocator authenticates its clients.
    type: bool
    default: false
  client_namespaces:
    description: The namespaces that get a client certificate and key.
    type: list
    elements: str
    default: []
  client_cas:
    description: Further issuers of client certificates.
    type: list
    elements: str
    default: []
  issuer:
    description: A cert-manager issuer, as C(name), C(kind) and C(group).
    type: dict
    default: {}
  issued:
    description: The Secrets to ask O(issuer) for, by the name of the generated Secret that each stands in for.
    type: dict
    default: {}
  kept:
    description: The same for Secrets that someone else provides.
    type: dict
    default: {}
  api_ca_injected:
    description: Whether something else keeps the APIService's C(caBundle).
    type: bool
    default: false
  generation:
    description: A number higher than the stored one replaces the certificate authority.
    type: int
    default: 1
  renew_days:
    description: How long before its expiry a certificate is renewed.
    type: int
    default: 30
  overlap_days:
    description: How long a replaced authority stays trusted.
    type: int
    default: 30
  wait_timeout:
    description: Seconds to wait for the Secrets of other issuers.
    type: int
    default: 120
  validate_only:
    description: Only checks the options, and that cert-manager is installed if it is needed.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Keep a certificate for the allocator
  muster.agones.internal_certificates:
    namespace: muster-system
    server_names: [localhost]
"""

RETURN = r"""
written:
  description: The objects that were created or changed.
  type: list
  elements: str
  returned: success
"""

from typing import Any

from ..module_utils._kube.client import Client
from ..module_utils._tasks.results import Result
from ..module_utils._tasks.runner import Module, Task, run_module

OPTIONS = {
    "namespace": {"type": "str", "required": True},
    "api_names": {"type": "list", "elements": "str", "default": []},
    "server_names": {"type": "list", "elements": "str", "default": []},
    "cert": {"type": "str", "no_log": True},
    "key": {"type": "str", "no_log": True},
    "ca": {"type": "str", "no_log": True},
    "mutual": {"type": "bool", "default": False},
    "client_namespaces": {"type": "list", "elements": "str", "default": []},
    "client_cas": {"type": "list", "elements": "str", "default": [], "no_log": True},
    "issuer": {"type": "dict", "default": {}},
    "issued": {"type": "dict", "default": {}},
    "kept": {"type": "dict", "default": {}},
    "api_ca_injected": {"type": "bool", "default": False},
    "generation": {"type": "int", "default": 1},
    "renew_days": {"type": "int", "default": 30},
    "overlap_days": {"type": "int", "default": 30},
    "wait_timeout": {"type": "int", "default": 120},
    "validate_only": {"type": "bool", "default": False},
}


def keep(module: Module[Any], client: Client) -> Result:
    # This import needs `cryptography`. Inside the task, a missing package gives a message and not a traceback.
    from ..module_utils._install.certificates.keep import keep_certificates

    return keep_certificates(module, client)


TASK = Task(keep, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
