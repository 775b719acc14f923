"""`muster status`. It reads the cluster with the modules' client, so it takes any kubeconfig that kubectl does."""
