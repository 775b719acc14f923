"""Judges a run by comparing what callers were told with what the cluster stored."""
