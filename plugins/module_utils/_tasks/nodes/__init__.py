"""Private. The work of the node_drain and node_compact modules."""
