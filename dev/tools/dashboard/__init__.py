"""Builds the Grafana dashboard that the control_plane role ships, with Grafana's own Foundation SDK."""
