---
minor_changes:
  - gameservers inventory - ``kubeconfig`` may be vaulted, and is also looked for beside the inventory file.
