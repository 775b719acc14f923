"""Takes a request to the place where it is decided.

`router.py` admits the request and picks its route. `leader.py` reaches the replica that decides for this cluster,
through `forwarder.py` if that is another one. `multicluster.py` tries several clusters in turn: this one through
`leader.py`, and the others through `remotes.py`. None of them calls the router again.
"""
