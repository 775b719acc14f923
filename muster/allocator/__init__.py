"""The allocator, which hands out game servers. Of several replicas one decides, and the others forward to it.

A request goes one way through it:

1. Door (`doors/`): REST, gRPC or the Kubernetes API turns the call into a `Request`.
2. Route (`routing/`): the request goes to the leading replica, or to each cluster in turn.
3. Decide (`deciding/decider.py`): the leader chooses a server from its index.
4. Write (`deciding/writer.py`): one conditional write marks that server Allocated.
5. Reply: the door puts the result, or the error, into its own format.

`service.py` connects these parts. The rules that they apply are in `_rules/allocation`.
"""
