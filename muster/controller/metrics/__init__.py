"""The controller's Prometheus metrics, under the names and labels that Agones gives them, and Muster's own."""
