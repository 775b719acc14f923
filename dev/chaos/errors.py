class RunError(Exception):
    """The run cannot go on, or cannot see: it is inconclusive."""
