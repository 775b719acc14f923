"""Private. How a manifest is checked and merged into the object that the cluster holds."""
