"""Locust scenarios. Their command line options, exit codes and report format are public."""
