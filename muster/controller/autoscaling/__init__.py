"""The FleetAutoscaler controller."""
