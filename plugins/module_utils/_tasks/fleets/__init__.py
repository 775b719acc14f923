"""Private. The work of the fleet module."""
