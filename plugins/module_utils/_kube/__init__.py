"""Private. The modules' Kubernetes client: it connects, retries, writes and waits."""
