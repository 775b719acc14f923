"""What every long-running service shares: start and stop, logs, health routes and common flags."""
