class RunError(Exception):
    """The run cannot go on or has missed evidence, so it is inconclusive."""
