---
# Adds fields to the CRDs as a newer release would, and shows that no writer of this release loses them.
provisioner:
  inventory:
    group_vars:
      all:
        sandbox_options: {nodes: process, node_count: 2, install: true}
scenario:
  name: newer_release
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
