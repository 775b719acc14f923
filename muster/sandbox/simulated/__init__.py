"""Nodes that run nothing, so that a sandbox can hold thousands of servers."""
