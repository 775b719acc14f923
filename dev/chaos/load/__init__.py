"""The callers and games that keep the cluster busy."""
