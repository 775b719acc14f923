"""Private. Connections, for modules and services alike: kubeconfigs, TLS, and the addresses that a port listens on."""
