bugfixes:
  - allocator - when a write that was delayed past a failover takes a second server for a request id, that server loses the id,
    gets the label ``muster/undelivered`` and is counted. Repeats of the id keep returning the server that the retry got.
