"""The load-test harness behind `muster loadtest` and the locustfiles.

A run asks for servers (`calls/`) while it records what the cluster stores (`recording/`). Afterwards it compares the
two (`audit/`) and writes the result (`reports/`). `running/` leads a run through these steps, and `locust_hooks.py`
connects it to Locust.
"""
