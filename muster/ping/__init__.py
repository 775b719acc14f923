"""The ping service, with which a game client measures its latency to a cluster."""
