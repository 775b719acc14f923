"""What the leading replica does with a request for this cluster.

Every replica keeps the caches of `view.py`. `leadership.py` keeps a decider running for as long as this replica holds
the Lease. `decider.py` chooses a server, and `writer.py` stores the allocation. Before a request is refused,
`freshness.py` checks with the API server that the cache has missed no server. `refusals.py` remembers the servers that
a policy protects. `lines.py` holds the requests that wait for a server, and `demand.py` tells the Fleets of those and
of the refused ones.
"""
