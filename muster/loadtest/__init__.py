"""The command that starts the Locust scenarios, wherever the package is installed."""
