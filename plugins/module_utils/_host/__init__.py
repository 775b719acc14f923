"""Private. What the control_plane role does to a host that runs the services outside a cluster."""
