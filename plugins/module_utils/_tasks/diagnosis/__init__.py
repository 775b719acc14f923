"""Private. Reading what the diagnosis rules need from a cluster."""
