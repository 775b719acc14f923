"""The ways into the allocator. We call each protocol that it serves a door.

A door reads a call into a `Request`, passes it to an `Allocate` function, and writes the result or the error back in
its own format. It knows nothing of replicas, clusters or how a server is chosen.
"""
