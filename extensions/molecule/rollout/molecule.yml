---
# Rolls out a new build, and then a broken one, under live matches on real game processes.
provisioner:
  inventory:
    group_vars:
      all:
        sandbox_flags: [--nodes=process, --node-count=2]
scenario:
  name: rollout
  test_sequence: [destroy, create, converge, verify, destroy]
