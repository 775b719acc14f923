"""Private. The role's nested variables for Pods, Services and monitoring, checked and completed for its templates."""
