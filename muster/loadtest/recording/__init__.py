"""What the cluster stored during a run."""
