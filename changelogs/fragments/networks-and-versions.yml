---
minor_changes:
  - muster sandbox - ``--kubernetes-version`` runs any Kubernetes from 1.32 on that conda-forge has, such as ``1.32`` or ``1.33.4``.
