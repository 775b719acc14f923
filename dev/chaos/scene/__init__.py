"""The fleets and nodes that a run uses."""
