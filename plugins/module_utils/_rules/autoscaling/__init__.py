"""Private. How large a FleetAutoscaler wants its Fleet to be."""
