"""Private. The work of the fleet_autoscaler module."""
