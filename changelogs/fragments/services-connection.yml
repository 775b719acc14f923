---
minor_changes:
  - services - a kubeconfig is read as the modules read it. ``KUBECONFIG`` may list several files, and ``proxy-url``,
    ``tls-server-name`` and impersonation are honoured.
  - The wheel no longer installs a top-level package named ``loadtest``. ``muster loadtest`` works as before.
  - modules - every 5xx reply from the API server is retried, not only 500, 502, 503 and 504.
  - allocation_policy - a removal's diff header and timeout message name the object's full kind, as other modules' do.
bugfixes:
  - services - a 404 that names no object, such as one from a proxy, is no longer taken to mean that the object is gone.
  - A kubeconfig that ends in ``---`` is read as kubectl reads it.
  - A kubeconfig with a quoted ``insecure-skip-tls-verify`` is refused, as kubectl refuses it. Even ``"false"`` used to turn
    verification off.
  - allocator - a multi-cluster request tries each cluster once, and counts once against ``--max-waiting``.
