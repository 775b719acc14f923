"""`muster check-game`: runs a game beside the sidecar, acts as its cluster, and judges what it did."""
