minor_changes:
  - allocator - every replica keeps its caches current, so a new leader need not list a large cluster.
  - allocator - ``--max-writes`` and ``control_plane_allocator_max_writes`` default to 64 instead of 16.
  - allocator - a REST request that repeats an earlier one is not parsed again.
  - allocation - a task with ``count`` takes its servers in parallel.
  - modules - a task that changes many objects sends up to 32 requests at once instead of 8.
bugfixes:
  - control_plane - the services notice a restore of etcd that happens while the API server is throttling their watches.
