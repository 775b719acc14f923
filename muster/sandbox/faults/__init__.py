"""Faults for a sandbox.

A user's fault is caused by an agent inside the sandbox, and lasts while the client's connection to it is open. So it is
healed however the client ends. Muster's own fault runs use the same parts directly: `processes`, `services`, `nodes`
and `relay`.
"""
