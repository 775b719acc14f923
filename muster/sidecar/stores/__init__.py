"""Where the sidecar keeps its GameServer: in the cluster, or in memory for local mode."""
