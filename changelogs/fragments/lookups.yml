---
minor_changes:
  - gameservers inventory - ``kubeconfig`` may be vaulted, and is also looked for beside the inventory file.
  - modules - a task that finds nothing because its namespace, fleet or node does not exist says so, and suggests the nearest name.
  - cluster_info and the doctor playbook report exhausted fleets, autoscalers at their maximum, nodes that are not Ready and a silent allocator.
  - cluster_info - ``healthy`` is false if an autoscaler is unable to scale, or is at its maximum while all of its fleet's servers are in use.
  - The command ``muster status`` shows the doctor's findings, takes ``--json`` and ``--fleet``, and keeps long names whole in 80 columns.
bugfixes:
  - The ``loadtest`` role, ``muster loadtest`` and the host runtime's services no longer import Python files from the working folder.
