---
minor_changes:
  - control_plane role - ``control_plane_controller_lease_seconds`` and ``control_plane_allocator_lease_seconds`` set how
    long a silent leader is waited for.
