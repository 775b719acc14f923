---
minor_changes:
  - controller - the sidecar's resources, security context, pull policy, log level and user id can be set. A change applies to new Pods only.
  - controller - a Pod that the cluster autoscaler must not evict also gets ``karpenter.sh/do-not-disrupt``, and so does one that is already running.
  - fleet, gameserver - the trial Pod has its ports and sidecar, so a task fails if Pod Security, a LimitRange or a quota's missing figure would refuse it.
  - node_compact - a node that Karpenter is told not to disrupt is kept.
  - sidecar - unwritten changes, unread updates, calls in progress and idle connections are bounded, so that a game cannot reach the memory limit.
breaking_changes:
  - >-
    In a new Pod that runs as ``agones-sdk``, only the sidecar gets the account's token. If another container needs the Kubernetes API,
    name a service account of your own in the template. The ClusterRole ``muster-sdk`` no longer allows ``get``.
security_fixes:
  - A sidecar's token can change only what the SDK can change in its own GameServer. It can write Events only if the sidecar's image is Agones'.
bugfixes:
  - The sidecar has a memory request and limit and a stricter security context, so game Pods pass a memory quota and the ``restricted`` standard.
  - A service that is a container's first process no longer ignores a SIGTERM that arrives while it is loading.
