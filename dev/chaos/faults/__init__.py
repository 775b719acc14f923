"""The faults that a run causes, and when."""
