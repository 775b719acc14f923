---
# Rolls out a new build, and then a broken one, under live matches on real game processes.
provisioner:
  inventory:
    group_vars:
      all:
        sandbox_options: {nodes: process, node_count: 2, install: true}
scenario:
  name: rollout
  test_sequence: [destroy, create, converge, verify, destroy]
