---
bugfixes:
  - controller - idle servers are no longer replaced when their node reports no address. If most nodes change address at once, they get 30 seconds to recover.
  - controller - idle servers are no longer replaced while the cluster autoscaler seems to be removing most nodes. A cordon still replaces them at once.
  - controller - a rollout no longer retires servers that work in favour of Ready ones that cannot be allocated, such as those on a failed node.
  - node_drain, node_compact - only servers that can be allocated count toward ``min_ready``.
  - modules - ``Retry-After`` is honoured up to 60 seconds, and the longest pauses between retries have jitter too.
