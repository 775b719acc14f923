"""Private. Allocation: the request, which server it gets, and the one write that hands the server out.

The allocator service and the `allocation` module both apply these rules. `request_schema.py` lists the request's
fields, `candidates.py` chooses a server, `write.py` makes the patch, and `result.py` makes the answer.
"""
