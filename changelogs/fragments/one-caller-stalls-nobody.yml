bugfixes:
  - allocator - requests that each have their own counter or list filters, priorities or labels no longer stall other callers.
  - sidecar - connections to the API server that go silent are replaced within 4 seconds of the next call.
  - allocator - unfinished TLS handshakes are capped on the port between replicas too.
  - control_plane role - a hand edit of ``muster/allocations`` is refused even if it changes ``muster/sdk-write`` or the state too.
  - allocator, allocation - a request that sets the annotation ``agones.dev/last-allocated`` no longer counts twice in the Fleet's total.
  - sandbox - escape codes in error messages are shown as text.
  - modules - a task that fails after one of its writes got no reply reports ``changed``, and so does an allocation that only labels the Pod.
  - modules - YAML with a very long ``%TAG`` prefix is refused before it can use up the memory.
  - cluster_info - escape codes in the control plane's version are shown as text.
