"""Private. What the scenarios share: recording calls and the cluster, and the audit that compares the two."""
