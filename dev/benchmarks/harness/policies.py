"""How benchmarks turn admission policies on and off."""

BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
RELOAD_SECONDS = 2
"""The API server has taken in a changed binding after this long."""
