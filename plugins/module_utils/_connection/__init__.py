"""Private. How to reach an API server. The modules and the services both read kubeconfigs and set up TLS here."""
