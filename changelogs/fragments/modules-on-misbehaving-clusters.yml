---
minor_changes:
  - control_plane role - ``control_plane_controller_lease_seconds`` and ``control_plane_allocator_lease_seconds`` set how
    long a silent leader is waited for.
  - cluster_info - new checks ``set_aside``, ``changed_addresses``, ``undelivered`` and ``unfit_nodes``. The last needs the
    right to list nodes.
bugfixes:
  - modules - an object that is nested more than 100 levels deep no longer breaks a listing, the inventory or
    ``muster status``. It is shortened, and marked with ``metadata.musterUnreadable``.
  - modules - a write whose reply was lost is reported as a change, also in a rollback, a fleet's removal, the certificates
    and an uninstall.
  - modules - YAML whose merges or aliases would take minutes to load is refused, in kubeconfigs too.
  - commands - escape codes and other control characters in text from the cluster are shown as text.
  - control_plane role - a Pod template is refused if a field that Muster reads has the wrong type.
  - control_plane role - a hand edit of ``muster/allocations`` is refused.
