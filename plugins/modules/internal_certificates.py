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
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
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
  validate_only:
    description: Only checks the supplied certificates.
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
  description: The Secrets that were created or changed.
  type: list
  elements: str
  returned: success
"""

from ..module_utils._install.certificate_secrets import keep_certificates
from ..module_utils._tasks.runner import run_module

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
    "generation": {"type": "int", "default": 1},
    "renew_days": {"type": "int", "default": 30},
    "overlap_days": {"type": "int", "default": 30},
    "validate_only": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(keep_certificates, OPTIONS)


if __name__ == "__main__":
    main()
