bugfixes:
  - control_plane role - overlapping ``control_plane_port_ranges`` are refused before anything is written. The role
    used to accept them and install a controller that refused to start.
minor_changes:
  - cluster_info - certificates are read with the Python package ``cryptography``. On a host without it, a warning
    says that the certificate check was skipped, and the other checks still run.
