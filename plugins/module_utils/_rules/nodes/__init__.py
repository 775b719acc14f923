"""Private. Taking nodes out of service: cordons, drains and compaction."""
