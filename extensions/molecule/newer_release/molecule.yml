---
# Adds fields to the CRDs as a newer release would, and shows that no writer of this release loses them.
provisioner:
  inventory:
    group_vars:
      all:
        sandbox_flags: [--nodes=process, --node-count=2]
scenario:
  name: newer_release
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
