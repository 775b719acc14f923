#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_certificates
short_description: Private to the control_plane role; keeps its certificates
description:
  - Not for use outside this collection. It may change or go in any release.
  - Makes, renews or stores the certificates in their Secrets, and returns none of them.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment: muster.agones.connection
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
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
    description: The namespaces that get a client pair.
    type: list
    elements: str
    default: []
  client_cas:
    description: Further issuers of client certificates.
    type: list
    elements: str
    default: []
  generation:
    description: A number above the stored one replaces the authority.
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

import base64
from datetime import UTC, datetime, timedelta

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._install.objects import CLIENT_CA_SECRET, PART_LABEL, secret_data
from ..module_utils._kube.client import Client, retry_conflicts
from ..module_utils._rules.kube.objects import Json, Key, labels_of
from ..module_utils._rules.kube.patches import conditional
from ..module_utils._rules.kube.resources import SECRETS
from ..module_utils._rules.kube.shapes import Secret
from ..module_utils._tasks.runner import run_module

OPTIONS: Json = {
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


def store(client: Client, key: Key, secret: Secret | None, entries: dict[str, bytes]) -> None:
    """Conditionally, so that two runs at once cannot mix their authorities."""
    data = {name: base64.b64encode(content).decode() or None for name, content in entries.items()}
    labels = {PART_LABEL: "certificates", "app.kubernetes.io/part-of": "muster"}
    if secret is None:
        body = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": key[1], "labels": labels},
            "type": "kubernetes.io/tls" if "tls.key" in data else "Opaque",
            "data": {name: text for name, text in data.items() if text},
        }
        client.create(SECRETS, key[0], body)
    else:
        # The list of issuers stays with whoever made it: we only add to it.
        metadata = {} if key[1] == CLIENT_CA_SECRET else {"labels": labels}
        client.patch(SECRETS, *key, conditional(secret, {"metadata": metadata, "data": data}))


def act(module: AnsibleModule, client: Client) -> Json:
    from ..module_utils._install import certificates  # Here, a missing `cryptography` gets a message.

    params, now = module.params, datetime.now(UTC)
    wishes = certificates.Wishes(
        namespace=params["namespace"],
        renew_before=timedelta(days=params["renew_days"]),
        overlap=timedelta(days=params["overlap_days"]),
        generation=params["generation"],
        api_names=params["api_names"],
        server_names=params["server_names"],
        supplied_cert=(params["cert"] or "").encode(),
        supplied_key=(params["key"] or "").encode(),
        supplied_ca=(params["ca"] or "").encode(),
        authenticates_clients=params["mutual"],
        client_namespaces=params["client_namespaces"],
        client_cas=[each.encode() for each in params["client_cas"]],
    )
    certificates.check(wishes, now)
    written: dict[str, list[str]] = {}

    def converge() -> None:
        secrets = {key: found for key in wishes.keys if (found := client.get(SECRETS, *key))}
        stored = {
            key: certificates.Stored(secret_data(secret), PART_LABEL in labels_of(secret))
            for key, secret in secrets.items()
        }
        wanted = certificates.plan(stored, wishes, now)
        for key, entries in wanted.items():
            held = secret_data(secrets.get(key))
            if differing := [name for name, content in entries.items() if held.get(name, b"") != content]:
                if not module.check_mode:
                    store(client, key, secrets.get(key), entries)
                written[f"Secret {'/'.join(key)}"] = differing
        for key, data in ({key: each.data for key, each in stored.items()} | wanted).items():
            if (ends := certificates.expiry(data)) and ends < now + wishes.renew_before:
                module.warn(f"The certificate in Secret {'/'.join(key)} ends on {ends:%F}, and is yours to renew.")

    if not params["validate_only"]:
        retry_conflicts(converge)
    diff = [
        {"before_header": name, "after_header": name, "before": {}, "after": dict.fromkeys(entries, "(new, hidden)")}
        for name, entries in written.items()
    ]
    return {"changed": bool(written), "written": list(written), "diff": diff}


def main() -> None:
    run_module(act, OPTIONS)


if __name__ == "__main__":
    main()
