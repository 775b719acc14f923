---
minor_changes:
  - gameservers inventory - ``kubeconfig`` may be vaulted, and is also looked for beside the inventory file.
  - modules - a task that finds nothing because its namespace, fleet or node does not exist says so, and suggests the nearest name.
bugfixes:
  - The ``loadtest`` role, ``muster loadtest`` and the host runtime's services no longer import Python files from the working folder.
