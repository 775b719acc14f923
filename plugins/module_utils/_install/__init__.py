"""Private. What the control_plane role does to a cluster."""
