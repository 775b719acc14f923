---
minor_changes:
  - control_plane - cert-manager can keep the certificates (``control_plane_certificate_issuer``), or another issuer can (``control_plane_tls_secret``,
    ``control_plane_client_ca_secret``, ``control_plane_api_tls_secret``). Clients keep working through a change of issuer.
  - control_plane - generated certificates state their key usage and basic constraints. The next run replaces those that do not, under the same authority.
  - control_plane - the issuers that the role publishes to clients include Muster's authority beside ``control_plane_tls_ca``.
  - muster allocator - the metric ``muster_allocator_certificate_expiry_timestamp_seconds`` says when each certificate in use expires.
  - cluster_info - the check ``policy_secrets`` finds allocation policies whose Secret is missing, or may not be read by the allocator.
security_fixes:
  - control_plane - the allocator may read only the Secrets that allocation policies name, and no longer every Secret of a game namespace. The role and the
    module ``allocation_policy`` grant that. After you create a policy with kubectl, run the role again.
bugfixes:
  - cluster_info - a retired certificate authority, which is meant to expire, is no longer reported.
  - muster allocator - a Secret that is renewed just as the allocator starts no longer stops it.
