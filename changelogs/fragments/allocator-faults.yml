bugfixes:
  - allocator, allocation - no request gets a server on a node that is not Ready, gone or tainted against it, nor a server that is set aside or whose address has changed. The load test's audit expects the same.
  - allocator - requests that each have their own ``matchExpressions`` no longer stall other callers.
