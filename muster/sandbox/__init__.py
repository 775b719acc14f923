"""A real Kubernetes control plane on this machine's loopback, with Muster installed."""
