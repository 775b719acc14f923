"""Private. What each module does: read the cluster, ask a rule, and apply the answer."""
