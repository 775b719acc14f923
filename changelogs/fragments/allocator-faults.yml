bugfixes:
  - allocator, allocation - no request gets a server on a node that is not Ready, gone or tainted against it, nor a
    server that is set aside or whose address has changed. The load test's audit expects the same.
  - allocator - requests that each have their own ``matchExpressions`` no longer stall other callers.
  - allocator - requests succeed while every API call takes up to 4 seconds. A request may now take 28 seconds in
    place of 10, and 55 across clusters in place of 30. Silent connections are replaced, and retries honour
    ``Retry-After``.
  - allocator - namespaces share writes and waiting requests fairly, so one whose writes hang no longer stops the
    others.
  - allocator - a server whose allocation a policy refuses is passed over for 30 seconds and reported. The allocator
    gets the right to create Events for that.
  - allocator - a request without an id no longer goes on to the next cluster when the last one may have taken a server.
  - allocator - a server whose reply was not delivered gets the label ``muster/undelivered`` and is counted in a metric.
  - allocator - on SIGTERM, gRPC clients get GOAWAY, so no call fails and the exit is prompt.
  - services - connections that send nothing or half a request are closed within 15 seconds, and their number is capped.
